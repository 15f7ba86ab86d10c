# shellcheck shell=dash
# IPoIB over the manager's tables. h0 to h3 hang on different leaves. In partition 0x11, h1 is a full member, h2 and
# h3 are limited ones, and h0 is none.
partitions() {
    echo "Default=0x7fff, ipoib : ALL=full;"
    echo "blue=0x11, ipoib : $*;"
} > /etc/opensm/partitions.conf
partitions "$(guid 1)=full, $(guid 2)=limited, $(guid 3)=limited"
fabric 2 4 2 4
for n in $HOSTS; do ipoib "$n"; done
check "no carrier without a manager" not carrier 1
start_sm 0
within 60 "ports are Active" all_active
for n in $HOSTS; do within 30 "h$n joins the broadcast group" carrier "$n"; done
within 10 "IPv4 h1 to h2" pings 1 10.0.0.3
within 10 "IPv4 h3 to the manager's host" pings 3 10.0.0.1
check "60 KB in fragments" pings 1 -s 60000 10.0.0.3
within 10 "IPv6 h2 to h3" pings 2 fd00::4
check "four in the broadcast group" has_members ff12:401b:ffff::ffff:ffff 4
check "four in the IPv6 all-nodes group" has_members ff12:601b:ffff::1 4
check "h2 sends to h3's solicited-node group" has_members ff12:601b:ffff::1:ff00:4 2
# From a fixed address: the link-local one comes into use at some time after the carrier.
all_answer() { [ "$(on 1 /usr/bin/ping -n -c2 -i0.3 -I fd00::2 ff02::1%ib0 | grep -o 'from fd00::[1-4]:' | sort -u | wc -l)" = 4 ]; }
within 5 "all four answer ff02::1" all_answer
ip -n h1 link show ib0
counters

for n in $HOSTS; do tenant "$n" 0x8011 11; done
for n in 1 2 3; do within 30 "h$n joins the tenant" carrier $n t11; done
within 10 "full member to limited" pings 1 10.11.0.3
within 10 "limited member to full" pings 3 10.11.0.2
counters
check "limited to limited fails" not pings 2 -W3 10.11.0.4
check "the outsider has no carrier" not carrier 0 t11
check "member to outsider fails" not pings 1 -W3 10.11.0.1
counters

say "h0 is added to the tenant, and h2 removed"
partitions "$(guid 1)=full, $(guid 0)=full, $(guid 3)=limited"
signal_sm 0 HUP
within 30 "the new member is reached" pings 1 10.11.0.1
within 10 "the old member is not" not pings 1 10.11.0.3
check "the default partition still works" pings 1 10.0.0.3

# is_active PORT, of the leaf of h1.
is_active() { smpquery -C h1 -D portinfo 0,1 "$1" | grep 'LinkState.*Active'; }
for spine in 1 2; do
    watch uplink$spine 1 10.0.0.3
    flows uplink$spine 10.0.0.3 5
    before=$(sweeps 0)
    wire pull leaf1 $spine
    within 30 "the manager routes round it" has_swept 0 "$before"
    flows uplink$spine 10.0.0.3 5
    watched uplink$spine 10.0.0.3
    check "unicast avoids the pulled uplink" pings 1 10.0.0.3
    ip -n h1 neighbour flush dev ib0
    within 10 "so does the broadcast tree" pings 1 10.0.0.3
    wire restore leaf1 $spine
    within 30 "the uplink is Active again" is_active $spine
done

before=$(sweeps 0)
wire pull h2
within 10 "h2 loses its carrier" not carrier 2
within 30 "the manager misses it" has_swept 0 "$before"
wire restore h2
within 30 "h2 is back" pings 1 10.0.0.3
wire reset leaf1
wire_settles
within 40 "h1 is back after its switch restarts" pings 1 10.0.0.3
within 10 "and has a carrier" carrier 1
within 10 "four in the broadcast group" has_members ff12:401b:ffff::ffff:ffff 4
ip -n h3 link set ib0 down
within 10 "h3 leaves the broadcast group" has_members ff12:401b:ffff::ffff:ffff 3

# The control: with no manager the tables stay, and a ping needs them.
within 10 "the path is known" pings 1 10.0.0.3
stop_sm 0
check "ping goes on without a manager" pings 1 10.0.0.3
wire reset spine0
wire reset spine1
wire_settles
check "but not without its tables" not pings 1 10.0.0.3
counters
refusals
complaints
