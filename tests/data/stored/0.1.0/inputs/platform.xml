<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 32 nodes on one switch, and a file system that they all share. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="nodes" prefix="node" suffix="" radical="0-31" speed="1Tf" bw="12.5GBps" lat="1us"
             router_id="switch"/>
    <zone id="storage" routing="Full">
      <host id="pfs" speed="1Gf"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="pfs_link" bandwidth="20GBps" latency="50us"/>
    <zoneRoute src="storage" dst="nodes" gw_src="pfs" gw_dst="switch">
      <link_ctn id="pfs_link"/>
    </zoneRoute>
  </zone>
</platform>
