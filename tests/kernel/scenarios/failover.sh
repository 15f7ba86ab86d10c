# shellcheck shell=dash
# clock: instructions
# Restarts and failovers, while h2 pings h3 by unicast and by multicast, in the default partition and in a tenant's,
# and keeps connecting to it with rdma_cm.
echo 'Default=0x7fff, ipoib : ALL=full;' > /etc/opensm/partitions.conf
[ "$SM" = rsm ] || echo "blue=0x11, ipoib : $(guid 2)=full, $(guid 3)=full;" >> /etc/opensm/partitions.conf
fabric 2 4 2 4
for n in $HOSTS; do ipoib "$n"; done
start_sm 0 -p 5
within 60 "first ping" pings 2 10.0.0.4
within 10 "first IPv6 ping" pings 2 fd00::4
# No file tells any rsm of the tenant.
[ "$SM" != rsm ] || check "the tenant is ordered" rsm partition add blue "$(guid 2)" "$(guid 3)" --pkey 0x11 --ipoib
for n in 2 3; do
    tenant $n 0x8011 11
    ip -n h$n address add fd11::$((n + 1))/64 dev t11 nodad
done
within 30 "the tenant's first ping" pings 2 10.11.0.4
within 10 "the tenant's first IPv6 ping" pings 2 fd11::4
on 3 cm listen > /dev/null 2>&1 9>&- &
within 30 "the first connection" on 2 cm connect 10.0.0.4

reregistered() { [ "$(grep -c 'h3 Set.*ClientReregister' wire.log)" -gt "$before" ]; }
all_flow() {
    flows "$name"-unicast 10.0.0.4 "$1"
    flows "$name"-multicast fd00::4 "$1"
    flows "$name"-tenant-unicast 10.11.0.4 "$1"
    flows "$name"-tenant-multicast fd11::4 "$1"
}
begin() {
    say "---- $1"
    name=$1 before=$(grep -c 'h3 Set.*ClientReregister' wire.log)
    watch "$name"-unicast 2 10.0.0.4
    watch "$name"-multicast 2 -I fd00::3 ff02::1%ib0
    watch "$name"-tenant-unicast 2 10.11.0.4
    watch "$name"-tenant-multicast 2 -I fd11::3 ff02::1%t11
    repeat "$name"-connect on 2 cm connect 10.0.0.4
    /usr/bin/ip netns exec h3 cm stay 10.0.0.4 239.1.2.3 > "$name"-group.txt 2>&1 9>&- &
    member=$!
    within 30 "h3 is in the group" grep joined "$name"-group.txt
    all_flow 2
}
# unbroken NAME ADDRESS: every ping was answered, up to the last that was.
unbroken() {
    awk -v from="from $2:" 'index($0, from) && match($0, /icmp_seq=[0-9]+/) { seen[last = substr($0, RSTART + 9, RLENGTH - 9) + 0] = 1 }
        /transmitted/ { sent = $1 }
        END { for (n = 1; n <= last; n++) if (!seen[n]) { print "lost", n; bad = 1 }; exit bad || last < sent - 10 || !last }' "ping-$1.txt"
}
# end N: host N must become the master. A standby rsm has every membership; any other learns them from the kernels.
end() {
    local is_heir=false
    [ "$SM" != rsm ] || [ "$name" = restart ] || is_heir=true
    $is_heir || within 90 "h3 is told to register again" reregistered
    within 90 "h$1 is master" master_is "$1"
    within 30 "four in the broadcast group" has_members ff12:401b:ffff::ffff:ffff 4
    within 30 "four in the IPv6 all-nodes group" has_members ff12:601b:ffff::1 4
    # Three seconds of pings in all, in which a late write would show.
    all_flow 12
    watched "$name"-unicast 10.0.0.4
    watched "$name"-multicast fd00::4
    watched "$name"-tenant-unicast 10.11.0.4
    watched "$name"-tenant-multicast fd11::4
    if $is_heir; then
        check "h3 is not told to register again" not reregistered
        check "no multicast ping is lost" unbroken "$name"-multicast fd00::4
        check "none of the tenant's is lost" unbroken "$name"-tenant-unicast 10.11.0.4
        check "nor of its multicast" unbroken "$name"-tenant-multicast fd11::4
        check "rdma_cm tells the member of no error" not grep event "$name"-group.txt
    fi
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
