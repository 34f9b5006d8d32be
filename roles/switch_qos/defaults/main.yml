---
switch_qos_batch: 8
fabric_cabling: {}
