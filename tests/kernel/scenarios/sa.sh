# shellcheck shell=dash
# osmtest and very long tables, through the kernel's RMPP.
fabric 2 4 32 4
start_sm 0
within 60 "ports are Active" all_active
sleep 1
table() { saquery -C h1 -t 60000 -p > /tmp/paths; local n; n=$(grep -c 'Record dump' /tmp/paths); echo "$n paths"; [ "$n" = 17956 ]; }
within 1 "all 17,956 paths" table
say "a reader dies in the middle of a table"
wire loss 5
timeout 3 saquery -C h2 -t 60000 -p > /dev/null
wire loss 0
within 1 "all paths again" table

# osmtest asks for each pair of ports several times, so it gets a smaller fabric.
for n in $(seq 16 127); do wire pull h"$n"; done
nodes() { [ "$(saquery -C h1 NR | grep -c 'Record dump')" = 22 ]; }
within 30 "16 hosts are left" nodes
sleep 2
osm() { osmtest -g "$(guid 1)" -i /tmp/inventory -l "/logs/osmtest-$1.log" -f "$@" 2>&1 | grep 'TEST.*PASS'; }
within 1 "osmtest: inventory" osm c
within 1 "osmtest: all flows" osm a
within 1 "osmtest: multicast" osm m -M3
complaints 3
# Those are tens of megabytes, and leave by a serial port.
for log in wire.log osmtest-*.log; do tail -5000 "$log" > /tmp/end && cp /tmp/end "$log"; done
