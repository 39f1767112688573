# Runs OAR's meta-scheduler. Most of a pass would go into starting Perl, compiling OAR's library and
# connecting to the database, for the meta-scheduler and again for each queue's scheduler. So one
# process does that once, and each of those programs runs in a fresh copy of that process.
package BatchloopPasses;

use strict;
use warnings;

use DBI;
use OAR::IO;
use POSIX ();
use Symbol qw(qualify_to_ref);
use Text::ParseWords qw(shellwords);

my ($oar, $times, $statuses, $is_copy);

# Two for the meta-scheduler, and two for the scheduler that it waits for.
my @connections;

sub lend_connections {
    @connections = map { OAR::IO::connect() } 1 .. 4;
    my $connect = \&OAR::IO::connect;
    my $lend    = sub {
        my $connection = shift @connections // return $connect->();
        # The last borrower may have left statements under the names that this one will choose.
        $connection->do('DEALLOCATE ALL') or die "the connection to the database is lost\n";
        return $connection;
    };
    no warnings qw(redefine prototype);
    *OAR::IO::connect    = $lend;
    *OAR::IO::connect_ro = $lend;
    *OAR::IO::disconnect = sub { };
}

# A copy need not free what it has inherited.
END {
    if ($is_copy) {
        STDOUT->flush;
        POSIX::_exit($?);
    }
}

# Takes the place of starting the program.
sub become {
    my ($program, @arguments) = @_;
    local @ARGV = @arguments;
    $is_copy = 1;
    package main;
    do $program;
    print {*STDERR} $@ if $@;
    exit($@ ? 255 : 0);
}

# Stands in for the meta-scheduler's `open`, which reads from a queue's scheduler. A user's own
# scheduler is started as usual.
sub open_scheduler : prototype(*;$@) {
    my (undef, $what, @rest) = @_;
    # A bare word names a handle of the caller.
    @_ = (qualify_to_ref($_[0], 'main')) if defined $_[0];
    return open($_[0], $what, @rest) if @rest;
    my ($program, @arguments) = $what =~ /^(.*)\|\s*$/s ? shellwords($1) : ();
    my $script = ($program // '') =~ m{/schedulers/(oar_sched_\w+)$} ? "$oar/schedulers/$1" : '';
    return open($_[0], $what) if !is_perl($script);
    my $pid = open($_[0], '-|');
    return $pid if $pid || !defined $pid;
    become($script, @arguments);
}

sub is_perl {
    open my $file, '<', shift or return 0;
    read $file, my $start, 80;
    return $start =~ m{^#!\S*/perl\s*\n};
}

sub serve {
    my ($requests, $replies) = @_;
    DBI->install_driver('Pg');
    require $_ for qw(Storable.pm OAR/Modules/Hulot.pm OAR/Walltime.pm),
      map { "OAR/Schedulers/$_.pm" } qw(GanttHoleStorage GanttHoleStorage_with_quotas QuotaStorage);
    *main::open = \&open_scheduler;
    while (my $now = <$requests>) {
        $ENV{BATCHLOOP_NOW} = $now + 0;
        lend_connections() if !@connections;
        my $pid = fork // die "fork: $!";
        become("$oar/oar_meta_sched") if $pid == 0;
        waitpid $pid, 0;
        syswrite $replies, "$?\n";
    }
    POSIX::_exit(0);
}

# Must be called before the caller works with OAR's library, which remembers the answers to queries.
sub start {
    ($oar) = @_;
    pipe my $requests, $times   or die "pipe: $!";
    pipe $statuses, my $replies or die "pipe: $!";
    return if fork // die "fork: $!";
    close $_ for $times, $statuses;
    open STDIN, '<', '/dev/null' or die "/dev/null: $!";
    serve($requests, $replies);
}

# Returns the wait status of the meta-scheduler.
sub run_at {
    syswrite $times, "$_[0]\n";
    return readline($statuses) // die "the process that runs oar_meta_sched has ended\n";
}

1;
