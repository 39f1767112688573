<?xml version="1.0"?>
<platform version="4.1">
  <config><prop id="network/TCP-gamma" value="1e7"/><prop id="tracing" value="yes"/></config>
  <zone id="all" routing="Full">
    <cluster id="c" prefix="n" suffix="" radical="0-3,7-10" speed="1Gf" bw="1GBps" lat="1us"
             topology="FAT_TREE" topo_parameters="2;4,2;1,2;1,1"/>
    <cluster id="t" prefix="t" suffix="" radical="0-5" speed="1Gf" bw="1GBps" lat="1us" topology="TORUS" topo_parameters="2,3"/>
    <cluster id="d" prefix="d" suffix="" radical="0-15" speed="1Gf" bw="1GBps" lat="1us" topology="DRAGONFLY" topo_parameters="2,1;2,1;2,1;2"/>
    <zone id="z" routing="Full"><host id="h" speed="1f" speed_file="trace"><prop id="pfs_host" value="true"/></host></zone>
    <link id="l" bandwidth="1GBps" latency="0s"/>
    <zoneRoute src="c" dst="z" gw_src="n0" gw_dst="h"><link_ctn id="l"/></zoneRoute>
  </zone>
</platform>
