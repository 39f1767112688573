<?xml version="1.0"?>
<platform version="4.1">
  <!-- State 1 is a sleep. Falling asleep takes 2 s, and waking 4 s. -->
  <zone id="site" routing="Full">
    <cluster id="plain" prefix="n" suffix="" radical="0-3" speed="1Gf,1e-9f,0.5f,0.25f" bw="1GBps" lat="0s">
      <prop id="wattage_per_state" value="100:200,10:10,110:110,150:150"/>
      <prop id="sleep_pstates" value="1:2:3"/>
    </cluster>
    <cluster id="two_gpus" prefix="n" suffix="" radical="4-5" speed="1Gf,1e-9f,0.5f,0.25f" bw="1GBps" lat="0s">
      <prop id="wattage_per_state" value="100:200,10:10,110:110,150:150"/>
      <prop id="sleep_pstates" value="1:2:3"/>
      <prop id="num_gpus" value="2"/>
      <prop id="flops_per_gpu" value="1Tf"/>
      <prop id="gpu_to_gpu_bw" value="50GBps"/>
    </cluster>
    <cluster id="four_gpus" prefix="n" suffix="" radical="6-7" speed="1Gf,1e-9f,0.5f,0.25f" bw="1GBps" lat="0s">
      <prop id="wattage_per_state" value="100:200,10:10,110:110,150:150"/>
      <prop id="sleep_pstates" value="1:2:3"/>
      <prop id="num_gpus" value="4"/>
      <prop id="flops_per_gpu" value="1Tf"/>
      <prop id="gpu_to_gpu_bw" value="50GBps"/>
    </cluster>
  </zone>
</platform>
