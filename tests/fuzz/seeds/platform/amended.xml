<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="c" topology="TORUS" topo_parameters="2,2" prefix="n" suffix="" radical="0-3" speed="2Gf,1f,1f,1f,1f" bw="1GBps" lat="1us">
      <prop id="wattage_per_state" value="90:180, 9:9, 100:100, 120:120"/>
      <prop id="sleep_pstates" value="1:2:3, 4:2:3"/>
    </cluster>
    <zone id="front" routing="Cluster">
      <cabinet id="m" prefix="master_host" suffix="" radical="0-0" speed="1Gf" bw="1GBps" lat="1us"/>
    </zone>
    <link id="uplink" bandwidth="5GBps" latency="1us"/>
    <zoneRoute src="front" dst="c" gw_src="master_host0" gw_dst="nc_router"><link_ctn id="uplink"/></zoneRoute>
  </zone>
</platform>
