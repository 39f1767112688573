# Loaded into each of OAR's programs through PERL5OPT. They ask one function for the time.
package BatchloopClock;

use strict;
use warnings;

use OAR::IO;
use OAR::Tools;

{
    no warnings 'redefine';
    *OAR::IO::get_date = sub ($) { return $ENV{BATCHLOOP_NOW} + 0 };
}

# There is no Almighty to tell.
OAR::Tools::inhibit_notify_tcp_socket();

1;
