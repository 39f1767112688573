<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config><prop id="network/TCP-gamma" value="0"/></config>
  <zone id="site" routing="Full">
    <cluster id="nodes" prefix="n" suffix="" radical="10-25" speed="100Gf" bw="10GBps" lat="0s"
             router_id="switch">
      <prop id="num_gpus" value="2"/>
      <prop id="flops_per_gpu" value="1Tf"/>
      <prop id="gpu_to_gpu_bw" value="50GBps"/>
      <prop id="node_local_bb" value="true"/>
      <prop id="bb_read_bw" value="4GBps"/>
      <prop id="bb_write_bw" value="2GBps"/>
    </cluster>
    <zone id="storage" routing="Full">
      <host id="pfs" speed="1Gf"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="pfs_link" bandwidth="8GBps" latency="0s"/>
    <zoneRoute src="storage" dst="nodes" gw_src="pfs" gw_dst="switch">
      <link_ctn id="pfs_link"/>
    </zoneRoute>
  </zone>
</platform>
