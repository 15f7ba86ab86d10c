# shellcheck shell=dash
# The kernel acts the moment it may: it joins when its port turns Active, and sends when a join is answered.
# What is refused or lost then costs it 2 s and 1 s.
echo 'Default=0x7fff, ipoib : ALL=full;' > /etc/opensm/partitions.conf
fabric 2 8 8 8
for n in $HOSTS; do ipoib "$n"; done

# From each Active to the broadcast join that succeeds, since the last call.
join_times() {
    awk -v from="${seen:-0}" 'NR <= from { next }
        /Set.PortInfo.*->4/ && /state 3/ { active[$5] = $1 }
        /method=81 attr=0038 status=0000.*401b:ffff::ffff:ffff/ {
            split($3, lid, ">")
            if (lid[2] in active) printf " %d", ($1 - active[lid[2]]) * 1000
            delete active[lid[2]]
        }
        /method=81 attr=0038/ && !/status=0000/ { refused++ }
        END { print " ms; joins refused:", refused + 0 }' wire.log | tee /tmp/times
    seen=$(wc -l < wire.log)
    check "no join is refused" grep 'refused: 0' /tmp/times
}
start_sm 0
for n in $HOSTS; do within 90 "h$n has a carrier" carrier "$n"; done
join_times
within 60 "the subnet is up" has_swept 0
for n in $(seq 7); do # each once, or a manager may hold the link down as flapping
    before=$(sweeps 0)
    wire pull h"$n"
    within 30 "h$n loses its carrier" not carrier "$n"
    within 30 "the manager misses it" has_swept 0 "$before"
    wire restore h"$n"
    within 30 "h$n has a carrier again" carrier "$n"
done
join_times

# Each address has a solicited-node group of its own, which h1 must join as a sender.
for i in $(seq 10 29); do echo "address add fd00::$i/64 dev ib0 nodad"; done | ip -n h3 -b -
within 10 "paths are known" pings 1 fd00::4
for i in $(seq 10 29); do within 30 "h3 listens for fd00::$i" has_members ff12:601b:ffff::1:ff00:"$i" 1; done
for i in $(seq 10 29); do pings 1 -W4 fd00::"$i"; done > first-pings.txt
sed -n 's/.*time=\([0-9]*\).*/\1/p' first-pings.txt | xargs echo "first pings in ms:"
# A lost solicitation is sent again after a second.
check "no first packet is lost" not grep -E 'time=[0-9]{4}' first-pings.txt
check "every address is reached" [ "$(grep -c 'time=' first-pings.txt)" = 20 ]
refusals
complaints
