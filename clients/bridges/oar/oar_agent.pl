# Works on OAR's database for the bridge, through OAR's own library. Each line of JSON on standard
# input has a "call" and the time "now", and gets one line back. The argument is OAR's folder.
use strict;
use warnings;

use DBI;
use JSON::PP;
use OAR::Conf;
use OAR::IO;
use OAR::Version;
use Time::HiRes qw(sleep);

my $oar = shift @ARGV;
my $database;

sub column { return @{ $database->selectcol_arrayref(shift, undef, @_) } }

sub host_name { return sprintf 'node%07d', shift }

sub set_up {
    my ($request) = @_;
    OAR::Conf::init_conf($ENV{OARCONFFILE});
    my $source = 'DBI:Pg:database=postgres;host=' . OAR::Conf::get_conf('DB_HOSTNAME');
    sleep 0.02 until DBI->connect($source, 'oar', '', { PrintError => 0 });
    $database = OAR::IO::connect();

    local $database->{RaiseError} = 1;
    $database->do('SET client_min_messages TO error');
    for my $name (qw(pg_structure default_data pg_default_admission_rules)) {
        open my $file, '<', "$oar/database/$name.sql" or die "$name.sql: $!";
        $database->do(do { local $/; <$file> });
    }
    $database->do(q{INSERT INTO admission_rules (priority, enabled, rule) VALUES (1000, 'YES', ?)},
        undef, "\n$request->{rules}\n");
    $database->do('UPDATE queues SET scheduler_policy = ?', undef, $request->{scheduler})
      if $request->{scheduler};
    $database->do('ALTER TABLE resources ADD cores integer, ADD memory bigint, ADD gpus integer,'
          . ' ADD gpu_type text, ADD features text, ADD partitions text');
    my @properties = qw(cores memory gpus gpu_type features partitions);
    my $describe   = $database->prepare('UPDATE resources SET '
          . join(', ', map { "$_ = ?" } @properties) . ' WHERE resource_id BETWEEN ? AND ?');
    my @hosts = @{ $request->{hosts} };
    for my $host (0 .. $#hosts) {
        my @ids = map { OAR::IO::add_resource($database, host_name($host), 'Alive') }
          1 .. $hosts[$host]{resources};
        $describe->execute(@{ $hosts[$host] }{@properties}, @ids[ 0, -1 ]);
    }
    $database->do('ANALYZE');
    return { version => OAR::Version::get_version() };
}

sub submit {
    my ($request) = @_;
    my ($queue) = column('SELECT queue_name FROM queues WHERE queue_name = ?', $request->{queue});
    my @choices =
      map { [ [ { resources => $_->{levels}, property => $_->{condition} } ], $request->{walltime} ] }
      @{ $request->{choices} };
    local $ENV{OARDO_USER} = $request->{user};
    my $complaint = '';
    local $SIG{__WARN__} = sub { $complaint ||= $_[0] if $_[0] !~ /^Use of uninitialized/ };
    # OAR 2.6 has four more arguments: how much to say, and how to print, warn and run the rules.
    # The & passes them to 2.5 too, which ignores them.
    my $ids = &OAR::IO::add_micheline_job(
        $database, $database, 'PASSIVE', \@choices,
        'true', '', $queue, '', 0, 'NULL', 0, 12, undef, undef, '', [], '/', [], undef, undef, undef,
        $request->{project}, undef, '', '', '', '', 1, undef,
        0, sub { print @_ }, sub { warn @_ }, sub { $_[0]->(); return ('', '') }
    );
    return { id => $ids->[0] + 0, has_queue => defined $queue ? \1 : \0 }
      if ref $ids && $ids->[0] > 0;
    return { error => $complaint =~ s/^\s+|\s+$//gr =~ s/\s+/ /gr };
}

sub end {
    my ($request) = @_;
    OAR::IO::set_finish_date($database, $request->{id});
    OAR::IO::set_job_state($database, $request->{id}, $request->{state});
    return {};
}

sub set_state {
    my ($request) = @_;
    # The last argument is new in 2.6.
    &OAR::IO::set_node_state($database, host_name($_), $request->{state}, 'NO', undef)
      for @{ $request->{hosts} };
    return {};
}

sub launch {
    my ($id) = @_;
    my ($moldable) = column('SELECT assigned_moldable_job FROM jobs WHERE job_id = ?', $id);
    OAR::IO::set_job_state($database, $id, 'Running');
    my @resources = column('SELECT resource_id FROM assigned_resources WHERE moldable_job_id = ?'
          . ' ORDER BY resource_id', $moldable);
    return {
        id        => $id + 0,
        walltime  => OAR::IO::get_current_moldable_job($database, $moldable)->{moldable_walltime} + 0,
        resources => [ map { $_ + 0 } @resources ],
    };
}

sub schedule {
    my ($request) = @_;
    OAR::IO::check_accounting_update($database,
        OAR::Conf::get_conf_with_default_param('ACCOUNTING_WINDOW', 86400));
    # The meta-scheduler adds a second to the time, and sleeps if its last time is ahead of that.
    OAR::IO::set_gantt_date($database, 0);
    local $ENV{BATCHLOOP_NOW} = $request->{now} - 1;
    system($^X, "$oar/oar_meta_sched");
    die "oar_meta_sched has failed with the wait status $?\n" if $? & 127 || $? >> 8 > 2;
    my ($stopped) = column(q{SELECT queue_name FROM queues WHERE state <> 'Active'});
    die "the scheduler of the queue $stopped has failed\n" if $stopped;

    my ($next_start) = column(q{SELECT MIN(g.start_time) FROM gantt_jobs_predictions g
        JOIN moldable_job_descriptions m ON g.moldable_job_id = m.moldable_id
        JOIN jobs j ON j.job_id = m.moldable_job_id WHERE j.state = 'Waiting'});
    my @fragged = map { $_->{job_id} } OAR::IO::get_to_kill_jobs($database);
    my @failed  = column(q{SELECT job_id FROM jobs WHERE state = 'Error' AND stop_time = 0});
    return {
        ended   => [ sort { $a <=> $b } map { $_ + 0 } @fragged, @failed ],
        started => [ map { launch($_) } column(q{SELECT job_id FROM jobs WHERE state = 'toLaunch' ORDER BY job_id}) ],
        next_start => defined $next_start ? $next_start + 0 : undef,
    };
}

my %calls = (
    set_up    => \&set_up,
    submit    => \&submit,
    end       => \&end,
    set_state => \&set_state,
    schedule  => \&schedule,
);

open my $replies, '>&', 0 or die "standard input: $!";
$_->autoflush(1) for $replies, *STDOUT;
while (my $line = <STDIN>) {
    my $request = decode_json($line);
    $ENV{BATCHLOOP_NOW} = $request->{now};
    my $reply = $calls{ $request->{call} }->($request);
    # OAR takes a failed query for one without rows.
    $database->ping or die "the connection to the database is lost\n";
    print {$replies} encode_json($reply), "\n";
}
