# shellcheck shell=dash
# The kernel's rdma_cm: its path queries and joins, and the CM handshake of an RC connection. With QoS and an LMC.
cat > /etc/opensm/partitions.conf <<END
Default=0x7fff, ipoib : ALL=full;
blue=0x11, ipoib, sl=3, mtu=5 : $(guid 1)=full, $(guid 2)=limited;
END
fabric 2 4 2 4
start_sm 0 -Q -l 2
within 60 "ports are Active" all_active
for n in $HOSTS; do ipoib "$n"; done
for n in 1 2; do tenant $n 0x8011 11; done
within 30 "ping" pings 1 10.0.0.3
within 30 "ping in the tenant" pings 1 10.11.0.3
on 2 cm listen > listener.txt 2>&1 9>&- &
within 30 "h2 listens" grep listening listener.txt
check "connect" on 1 cm connect 10.0.0.3
cat /tmp/said
check "connect from the manager's host" on 0 cm connect 10.0.0.3
check "connect in the tenant" on 1 cm connect 10.11.0.3
cat /tmp/said
saw_three() { [ "$(grep -c established listener.txt)" = 3 ]; }
within 10 "the listener saw three connections" saw_three
check "join a new group" on 1 cm join 10.0.0.2 239.1.2.3
check "join one in the tenant" on 2 cm join 10.11.0.3 239.1.2.3
counters
refusals
complaints
