# Works on OAR's database for the bridge, through OAR's own library. Each line of JSON on standard
# input has a "call" and the time "now", and gets one line back. The argument is OAR's folder.
use strict;
use warnings;

# OAR's programs run in copies of this process, and `main` is theirs.
package BatchloopAgent;

use BatchloopPasses;
use DBI;
use JSON::PP;
use List::Util qw(max);
use OAR::Conf;
use OAR::IO;
use OAR::Version;
use Time::HiRes qw(sleep);

my $oar = shift @ARGV;
my $database;
my %live_jobs;    # of the workload, by id
my %sizes;        # by the id of a moldable alternative

my @host_properties = qw(host cores memory gpus gpu_type features partitions);

sub column { return @{ $database->selectcol_arrayref(shift, undef, @_) } }

sub host_name { return sprintf 'node%07d', shift }

sub ids_in { return map { $_->[0] .. $_->[1] } @_ }

sub add_hosts {
    my @hosts = @_;
    $database->do('ALTER TABLE resources ADD host text, ADD cores integer, ADD memory bigint,'
          . ' ADD gpus integer, ADD gpu_type text, ADD features text, ADD partitions text,'
          . ' ADD gpu integer');
    my $update = sub {
        my $columns = join ', ', map { "$_ = ?" } @_;
        return $database->prepare("UPDATE resources SET $columns WHERE resource_id BETWEEN ? AND ?");
    };
    my ($describe, $attach, $gpu) = ($update->(@host_properties), $update->('gpu'), 0);
    for my $host (0 .. $#hosts) {
        my @ids = map { OAR::IO::add_resource($database, host_name($host), 'Alive') }
          1 .. $hosts[$host]{resources};
        $describe->execute(@{ $hosts[$host] }{@host_properties}, @ids[ 0, -1 ]);
        my @firsts = @{ $hosts[$host]{first_cores_of_gpus} };
        $attach->execute(++$gpu, @ids[ $firsts[ $_ - 1 ], $firsts[$_] - 1 ]) for 1 .. $#firsts;
    }
}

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
    add_hosts(@{ $request->{hosts} });
    $database->do('ANALYZE');
    return { version => OAR::Version::get_version() };
}

# To OAR a job's properties are SQL. Here they come from a workload, so they may only compare
# properties with constants. Returns the first part that does anything else.
sub fault_in_properties {
    my ($text) = @_;
    my %is_word = map { $_ => 1 } @host_properties,
      qw(gpu resource_id and or not in like ilike between is null);
    my $depth = 0;
    while ($text =~ /\G\s*('[^'\\\0]*'|\d+(?:\.\d+)?|[A-Za-z_]\w*|[<>!]=|<>|\S)/g) {
        my $part = $1;
        $depth += $part eq '(' ? 1 : $part eq ')' ? -1 : 0;
        return $part
          if $depth < 0 || !($is_word{ lc $part } || $part =~ /^(?:'.*'|[0-9.]+|[<>!]=|<>|[<>=(),])\z/s);
    }
    return $depth > 0 ? '(' : undef;
}

sub queue_named { return (column('SELECT queue_name FROM queues WHERE queue_name = ?', shift))[0] }

sub alternatives_of {
    return column('SELECT moldable_id FROM moldable_job_descriptions WHERE moldable_job_id = ?'
          . ' ORDER BY moldable_id', shift);
}

# What oarsub does. Returns the job's id, or else 0 and the reason.
sub add_job {
    my ($request, $queue, $choices, @types) = @_;
    push @types, "inner=$request->{container}" if $request->{container};
    local $ENV{OARDO_USER} = $request->{user};
    my $complaint = '';
    local $SIG{__WARN__} = sub { $complaint ||= $_[0] if $_[0] !~ /^Use of uninitialized/ };
    # OAR 2.6 has four more arguments: how much to say, and how to print, warn and run the rules.
    # The & passes them to 2.5 too, which ignores them.
    my $ids = &OAR::IO::add_micheline_job(
        $database, $database, 'PASSIVE', $choices,
        'true', '', $queue, $request->{properties} // '', $request->{start} // 0,
        'NULL', 0, 12, undef, undef, '', \@types, '/', [], undef, undef, undef,
        $request->{project}, undef, '', '', '', '', 1, undef,
        0, sub { print @_ }, sub { warn @_ }, sub { $_[0]->(); return ('', '') }
    );
    return $ids->[0] + 0 if ref $ids && $ids->[0] > 0;
    return (0, $complaint =~ s/^\s+|\s+$//gr =~ s/\s+/ /gr);
}

sub submit {
    my ($request) = @_;
    # OAR knows the first two parts of an alternative.
    my @choices = map {
        [ [ { resources => $_->{levels}, property => $_->{condition} } ], $_->{walltime}, $_->{size} ]
    } @{ $request->{choices} };
    $request->{properties} = undef if ($request->{properties} // '') !~ /\S/;
    if (defined $request->{properties}) {
        my $fault = fault_in_properties($request->{properties});
        return { error => "expected comparisons of properties, found $fault" } if defined $fault;
        # OAR refuses the whole job if its properties leave too few resources for one alternative.
        my @needs = OAR::IO::estimate_job_nb_resources($database, \@choices, $request->{properties});
        my @possible = grep { $needs[$_]{nbresources} > 0 } 0 .. $#choices;
        @choices = @choices[@possible] if @possible;
    }
    my $queue = queue_named($request->{queue});
    my ($id, $error) = add_job($request, $queue, \@choices);
    return { error => $error } if !$id;

    $live_jobs{$id} = 1;
    my @alternatives = alternatives_of($id);
    $sizes{ $alternatives[$_] } = $choices[$_][2] // $request->{choices}[0]{size} for 0 .. $#alternatives;
    # The admission rules have seen what the user asks for. The plan needs all that the job holds.
    my @walltimes = column('UPDATE moldable_job_descriptions SET moldable_walltime = moldable_walltime + ?'
          . ' WHERE moldable_job_id = ? RETURNING moldable_walltime', $request->{launch_delay} + 0, $id);
    return { id => $id, walltime => max(@walltimes) + 0, has_queue => defined $queue ? \1 : \0 };
}

# For what was admitted before the run, and has its resources already.
sub add_job_without_rules {
    my ($request, $queue, @types) = @_;
    my @rules = column(q{UPDATE admission_rules SET enabled = 'NO' WHERE enabled = 'YES' RETURNING id});
    my $one   = [ { resources => [ { resource => 'resource_id', value => 1 } ] } ];
    my ($id, $error) = add_job($request, $queue, [ [ $one, $request->{walltime} ] ], @types);
    $database->do(q{UPDATE admission_rules SET enabled = 'YES' WHERE id = ANY(?)}, undef, \@rules);
    return $id || die "OAR has refused a job that the machine already has: $error\n";
}

sub set_running {
    my ($id, $start, $spans) = @_;
    my ($moldable) = alternatives_of($id);
    OAR::IO::set_running_date_arbitrary($database, $id, $start);
    OAR::IO::set_assigned_moldable_job($database, $id, $moldable);
    OAR::IO::add_resource_job_pairs($database, $moldable, [ ids_in(@$spans) ]) if @$spans;
    OAR::IO::set_job_state($database, $id, $_) for qw(toLaunch Running);
}

sub take_over {
    my ($request) = @_;
    my $queue = queue_named($request->{queue}) // 'default';
    my $id    = add_job_without_rules($request, $queue, $queue eq 'besteffort' ? $queue : ());
    set_running($id, $request->{now}, $request->{spans});
    $live_jobs{$id} = 1;
    return { id => $id };
}

# Gives a running job other resources of one host.
sub move {
    my ($change) = @_;
    my ($moldable) = alternatives_of($change->{id});
    $database->do('DELETE FROM assigned_resources WHERE moldable_job_id = ? AND resource_id BETWEEN ? AND ?',
        undef, $moldable, @{ $change->{within} });
    OAR::IO::add_resource_job_pairs($database, $moldable, [ ids_in($change->{span}) ]);
}

sub reserve {
    my ($request) = @_;
    my $id = add_job_without_rules({ %$request, user => 'batchloop', project => 'batchloop' },
        'default', $request->{is_container} ? 'container' : ());
    # It is nobody's usage.
    $database->do(q{UPDATE jobs SET reservation = 'Scheduled', accounted = 'YES' WHERE job_id = ?}, undef, $id);
    my ($moldable) = alternatives_of($id);
    OAR::IO::add_gantt_scheduled_jobs($database, $moldable, $request->{start},
        [ ids_in(@{ $request->{spans} }) ]);
    return { id => $id };
}

sub begin_reservation {
    my ($request) = @_;
    my ($moldable) = alternatives_of($request->{id});
    $database->do('UPDATE moldable_job_descriptions SET moldable_walltime = ? WHERE moldable_id = ?',
        undef, $request->{walltime}, $moldable);
    set_running(@$request{qw(id start spans)});
    return {};
}

sub accounting_window { return OAR::Conf::get_conf_with_default_param('ACCOUNTING_WINDOW', 86400) }

# What those jobs had asked for is not known, so it counts as what they have used.
sub add_usage {
    my ($request) = @_;
    my ($window, %sums) = accounting_window();
    $sums{ join ' ', $_->{time} - $_->{time} % $window, @$_{qw(user project)} } += $_->{seconds}
      for @{ $request->{rows} };
    for my $key (sort keys %sums) {
        my ($start, @owner) = split ' ', $key;
        $database->do(q{INSERT INTO accounting (window_start, window_stop, accounting_user,
            accounting_project, queue_name, consumption_type, consumption) VALUES (?, ?, ?, ?, 'default', ?, ?)},
            undef, $start, $start + $window - 1, @owner, $_, $sums{$key}) or die $database->errstr
          for qw(USED ASKED);
    }
    return {};
}

sub end {
    my ($request) = @_;
    delete $live_jobs{ $request->{id} };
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
        size      => $sizes{$moldable} + 0,
        walltime  => OAR::IO::get_current_moldable_job($database, $moldable)->{moldable_walltime} + 0,
        resources => [ map { $_ + 0 } @resources ],
    };
}

sub schedule {
    my ($request) = @_;
    move($_) for @{ $request->{moves} };
    OAR::IO::check_accounting_update($database, accounting_window());
    # The meta-scheduler adds a second to the time, and sleeps if its last time is ahead of that.
    OAR::IO::set_gantt_date($database, 0);
    my $status = BatchloopPasses::run_at($request->{now} - 1) + 0;
    die "oar_meta_sched has failed with the wait status $status\n" if $status & 127 || $status >> 8 > 2;
    my ($stopped) = column(q{SELECT queue_name FROM queues WHERE state <> 'Active'});
    die "the scheduler of the queue $stopped has failed\n" if $stopped;

    my ($next_start) = column(q{SELECT MIN(g.start_time) FROM gantt_jobs_predictions g
        JOIN moldable_job_descriptions m ON g.moldable_job_id = m.moldable_id
        JOIN jobs j ON j.job_id = m.moldable_job_id WHERE j.state = 'Waiting' AND j.job_user <> 'batchloop'});
    my @fragged = map { $_->{job_id} } OAR::IO::get_to_kill_jobs($database);
    my @failed  = grep { $live_jobs{$_} } column(q{SELECT job_id FROM jobs WHERE state = 'Error'});
    return {
        ended   => [ sort { $a <=> $b } map { $_ + 0 } @fragged, @failed ],
        started => [ map { launch($_) } column(q{SELECT job_id FROM jobs WHERE state = 'toLaunch' ORDER BY job_id}) ],
        next_start => defined $next_start ? $next_start + 0 : undef,
    };
}

my %calls = map { $_ => __PACKAGE__->can($_) }
  qw(set_up add_usage submit take_over reserve begin_reservation end set_state schedule);

BatchloopPasses::start($oar);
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
