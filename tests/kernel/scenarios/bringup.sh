# shellcheck shell=dash
# Bring-up through the kernel's umad, and the usual tools. The tables are long enough to need RMPP.
fabric 2 4 32 4
ibstat h0
start_sm 0
within 60 "ports are Active" all_active
within 20 "SUBNET UP" grep -q 'SUBNET UP' sm-0.log
ibstat h1
check "IsSM is set" [ $(($(port 0 cap_mask) & 2)) = 2 ]
sminfo -C h1
check "sminfo from another host" sminfo -C h1
check "sminfo from the manager's host" sminfo -C h0
check "sminfo by directed route" sminfo -C h1 -D 0,1,1,1,3
ibnetdiscover -C h1 > topology.txt
check "ibnetdiscover finds 128 hosts" [ "$(grep -c '^Ca' topology.txt)" = 128 ]

records() { saquery -C "h$1" -t 10000 "$2" > "$2.txt"; echo "$(grep -c 'Record dump' "$2.txt") records"; [ "$(grep -c 'Record dump' "$2.txt")" = "$3" ]; }
check "134 NodeRecords" records 1 NR 134
check "134 NodeRecords on the manager's host" records 0 NR 134
check "272 LinkRecords" records 2 LR 272
check "278 PortInfoRecords" records 2 PIR 278
check "an empty table" records 2 SR 0
check "a table of one" records 2 SMIR 1
saquery -C h1 -c
counters
wire loss 2
for _ in 1 2 3; do within 60 "134 NodeRecords with 2% loss" records 1 NR 134; done
wire loss 0
counters
stop_sm 0
check "IsSM is cleared" [ $(($(port 0 cap_mask) & 2)) = 0 ]
complaints
