# shellcheck shell=dash
# M_Keys, a default partition of limited members, and trouble at the manager's own port.
cat > /etc/opensm/partitions.conf <<END
Default=0x7fff : ALL=limited, SELF=full;
green=0x22, ipoib, indx0 : ALL_CAS=full;
END
printf '%s\n' 'm_key 0x1234' 'm_key_protection_level 2' 'm_key_lease_period 0' > /etc/opensm/opensm.conf
fabric 2 4 2 4
start_sm 0
within 60 "ports are Active" all_active
say "h1 holds $(port 1 pkeys/0) $(port 1 pkeys/1), and h0 $(port 0 pkeys/0) $(port 0 pkeys/1)"
for n in $HOSTS; do ipoib "$n"; done
# A new neighbour needs the tables. A path to it needs the SA.
works() { ip -n h1 neighbour flush dev ib0; pings 1 10.0.0.3 && saquery -C h2 -t 1000 -p --slid $(($(port 2 lid))) --dlid $(($(port 1 lid))) | grep -q PathRecord; }
names_master() { [ "$(port "$1" sm_lid)" = "$(port "$2" lid)" ]; }
stands_by() { sminfo -C h2 -y 0x1234 $(($(port "$1" lid))) | grep STANDBY; }
within 30 "ping and SA" works
within 10 "ping to the manager's host" pings 1 10.0.0.1
check "a switch ignores a wrong M_Key" not smpquery -C h1 -t 100 -D nodeinfo 0,1
check "and answers the right one" smpquery -C h1 -y 0x1234 -D nodeinfo 0,1

say "---- a second manager on the same port"
OSM_CACHE_DIR=/tmp timeout 10 "$SM" -g "$(guid 0)" -f /logs/second.log > second.out 2>&1
say "exit status $?: $(tail -1 second.out)"
check "the first is unharmed" works

say "---- restart"
stop_sm 0 KILL
start_sm 0
within 30 "ping and SA" works

say "---- the manager's cable is pulled"
wire pull h0
sleep 4
wire restore h0
within 60 "ping and SA" works
within 30 "ping to the manager's host" pings 1 10.0.0.1

say "---- a host's driver is reloaded"
wire unplug h3
sleep 2
wire plug h3
ipoib 3
within 30 "ping from it" pings 3 10.0.0.2

say "---- the manager's driver is reloaded"
wire unplug h0
sleep 4
wire plug h0
if within 20 "ping and SA" works; then
    check "IsSM is set again" [ $(($(port 0 cap_mask) & 2)) = 2 ]
    ipoib 0
    within 30 "ping to the manager's host" pings 1 10.0.0.1

    say "---- the same, while a standby takes over, and the adapter returns as another umad device"
    start_sm 1
    within 30 "h1 stands by" stands_by 1
    wire unplug h0
    wire unplug h3
    within 90 "h1 takes over" names_master 2 1
    wire plug h3
    sleep 3
    wire plug h0
    within 30 "h0 is now umad3" grep -x h0 /sys/class/infiniband_mad/umad3/ibdev
    for n in 0 3; do ipoib $n; done
    within 60 "h0 is master again" master_is 0
    within 30 "h1 stands by" stands_by 1
    within 30 "ping and SA" works
    within 30 "ping to the manager's host" pings 3 10.0.0.1
    within 30 "four in the broadcast group" has_members ff12:401b:8022::ffff:ffff 4
fi
counters
refusals
complaints
