# shellcheck shell=dash
# Restarts and failovers, while h2 pings h3 by unicast and by multicast, and keeps connecting to it with rdma_cm.
echo 'Default=0x7fff, ipoib : ALL=full;' > /etc/opensm/partitions.conf
fabric 2 4 2 4
for n in $HOSTS; do ipoib "$n"; done
start_sm 0 -p 5
within 60 "first ping" pings 2 10.0.0.4
within 10 "first IPv6 ping" pings 2 fd00::4
on 3 cm listen > /dev/null 2>&1 9>&- &
sleep 3

reregistered() { [ "$(grep -c 'h3 Set.*ClientReregister' wire.log)" -gt "$before" ]; }
begin() {
    say "---- $1"
    name=$1 before=$(grep -c 'h3 Set.*ClientReregister' wire.log)
    watch "$name"-unicast 2 10.0.0.4
    watch "$name"-multicast 2 -I fd00::3 ff02::1%ib0
    repeat "$name"-connect on 2 cm connect 10.0.0.4
    /usr/bin/ip netns exec h3 cm stay 10.0.0.4 239.1.2.3 > "$name"-group.txt 2>&1 9>&- &
    member=$!
    sleep 1
}
# end N: host N must become the master, and learn every membership from the kernels.
end() {
    within 90 "h3 is told to register again" reregistered
    within 10 "h$1 is master" master_is "$1"
    within 30 "four in the broadcast group" has_members ff12:401b:ffff::ffff:ffff 4
    within 30 "four in the IPv6 all-nodes group" has_members ff12:601b:ffff::1 4
    sleep 3
    watched "$name"-unicast 10.0.0.4
    watched "$name"-multicast fd00::4
    repeated "$name"-connect
    kill $member
    say "$name-group: rdma_cm told the member: $(xargs < "$name"-group.txt)"
    check "rdma_cm connects" on 2 cm connect 10.0.0.4
    ip -n h1 neighbour flush dev ib0
    within 10 "a new neighbour is reached" pings 1 10.0.0.4
}
standby() { sminfo -C h2 $(($(port "$1" lid))) | grep STANDBY; }

begin restart
stop_sm 0 KILL
start_sm 0 -p 5
end 0

start_sm 1 -p 1
within 30 "h1 stands by" standby 1
begin kill
stop_sm 0 KILL
end 1

begin handback
start_sm 0 -p 5
end 0

within 30 "h1 stands by" standby 1
begin stop
stop_sm 0 TERM
end 1
counters
refusals
complaints
