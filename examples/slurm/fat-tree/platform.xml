<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 8 edge switches, each with 8 nodes and 1 link upwards. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="nodes" prefix="node" suffix="" radical="0-63" speed="1Tf" bw="12.5GBps" lat="1us"
             topology="FAT_TREE" topo_parameters="2;8,8;1,1;1,1"/>
  </zone>
</platform>
