<?xml version="1.0"?>
<platform version="4.1">
  <zone id="site" routing="Cluster">
    <cabinet id="c" prefix="n" suffix="" radical="0-1" speed="1Gf" bw="1GBps" lat="1us"/>
    <cabinet id="m" prefix="master_host" suffix="" radical="0-0" speed="2Gf" bw="2GBps" lat="1us"/>
    <host id="a" speed="0f"><prop id="role" value="storage"/></host>
    <host id="b" speed="0f"><prop id="role" value="storage"/></host>
    <link id="to_a" bandwidth="1GBps" latency="1us"/>
    <link id="to_b" bandwidth="1GBps" latency="1us"/>
    <host_link id="a" up="to_a" down="to_a"/>
    <host_link id="b" up="to_b" down="to_b"/>
  </zone>
</platform>
