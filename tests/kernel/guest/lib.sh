# shellcheck shell=dash
# What scenarios use. $SM is rsm or opensm. Host N has the adapter hN, and the network namespace hN.

# Busybox's shell prefers its own applets to anything on PATH.
ip() { /usr/bin/ip "$@"; }

# Sets $T to the milliseconds since boot.
clock() { local up rest; read -r up rest < /proc/uptime; T=$((${up%.*} * 1000 + 1${up#*.}0 - 1000)); }
say() { clock; printf '%4d.%02d %s\n' $((T / 1000)) $((T % 1000 / 10)) "$*"; }
fail() { say "FAIL $*"; touch /run/failed; }

# check NAME COMMAND...
check() { local name=$1; shift; if "$@" > /tmp/said 2>&1; then say "ok   $name"; else fail "$name"; tail -5 /tmp/said; fi; }
not() { ! "$@"; }
# within SECONDS NAME COMMAND...: tries until it succeeds.
within() {
    clock
    local start=$T limit=$1 name=$2
    shift 2
    until "$@" > /tmp/said 2>&1; do
        clock
        [ $((T - start)) -lt $((limit * 1000)) ] || { fail "$name, after $limit s"; tail -5 /tmp/said; return 1; }
        sleep 0.2
    done
    clock
    say "ok   $name, after $((T - start)) ms"
}

# fabric SPINES LEAVES HOSTS_PER_LEAF KERNEL_HOSTS
fabric() {
    mkfifo /run/wire
    exec 9<> /run/wire
    /usr/bin/wire "$@" <&9 > wire.log 2>&1 &
    HOSTS=$(seq 0 $(($4 - 1)))
    within 30 "adapters appear" grep -q ready wire.log
}
# A command for the wire: pull|restore NODE [PORT], reset SWITCH, unplug|plug HOST, mute NODE, loss PERCENT, mark TEXT.
wire() { echo "$*" >&9; }
# Waits until the wire has carried out every command so far.
wire_settles() {
    marks=$((${marks:-0} + 1))
    wire mark settled "$marks"
    until grep -q "> mark settled $marks\$" wire.log; do sleep 0.1; done
}
# Shows and clears the wire's counts of packets and drops.
counters() { wire counters; wire_settles; grep ' counters ' wire.log | tail -1 | tee /tmp/counters; }

guid() { printf '0x%016x' $((0x0200000000100001 + 16 * $1)); }
port() { cat "/sys/class/infiniband/h$1/ports/1/$2"; }
all_active() { local n s; for n in $HOSTS; do read -r s < /sys/class/infiniband/h"$n"/ports/1/state; [ "$s" = '4: ACTIVE' ] || return 1; done; }
# master_is N: every port names host N as its manager.
master_is() {
    local n s lid
    lid=$(port "$1" lid)
    for n in $HOSTS; do read -r s < "/sys/class/infiniband/h$n/ports/1/sm_lid"; [ "$s" = "$lid" ] || return 1; done
}

# start_sm N [FLAGS]: a manager on host N, with its log in sm-N.log.
start_sm() {
    local n=$1
    shift
    [ "$SM" = rsm ] || set -- -d2 -L 2 "$@" # flush each line, and do not fill the guest's memory
    mkdir -p /tmp/sm"$n"
    wire mark start "$SM" on h"$n"
    OSM_CACHE_DIR=/tmp/sm$n OSM_TMP_DIR=/tmp/sm$n $SM -g "$(guid "$n")" -f /logs/sm-"$n".log "$@" >> sm-"$n".out 2>&1 9>&- &
    echo $! > /run/sm"$n".pid
}
# sweeps N: how often that manager has brought the subnet up.
sweeps() { grep -c 'SUBNET UP' sm-"$1".log; }
has_swept() { [ "$(sweeps "$1")" -gt "${2:-0}" ]; }
signal_sm() { wire mark "$2" to the manager on h"$1"; kill "-$2" "$(cat /run/sm"$1".pid)"; }
# stop_sm N [SIGNAL]
stop_sm() { signal_sm "$1" "${2:-TERM}"; wait "$(cat /run/sm"$1".pid)" 2> /dev/null; }

on() { local n=$1; shift; /usr/bin/ip netns exec "h$n" "$@"; }
# ipoib N: moves the host's interface to its namespace as ib0, with 10.0.0.N+1 and fd00::N+1.
ipoib() {
    within 30 "h$1 has an interface" interface_of "$1" || return
    [ -e /run/netns/h"$1" ] || ip netns add h"$1"
    ip link set "$(interface_of "$1")" netns h"$1" name ib0
    printf '%s\n' "address add 10.0.0.$(($1 + 1))/24 dev ib0" "address add fd00::$(($1 + 1))/64 dev ib0 nodad" \
        'link set lo up' 'link set ib0 up' | ip -n h"$1" -b -
}
# The kernel makes it some time after the adapter appears.
interface_of() {
    local name own
    own=$(guid "$1" | cut -c3-)
    for name in /sys/class/net/*; do
        [ -n "$own" ] && [ "$(tr -d : < "$name/address" | cut -c25-)" = "$own" ] && echo "${name##*/}" && return
    done
    return 1
}
# tenant N PKEY NET: a child interface with 10.NET.0.N+1.
tenant() {
    printf '%s\n' "link add link ib0 name t$3 type ipoib pkey $2" "address add 10.$3.0.$(($1 + 1))/24 dev t$3" \
        "link set t$3 up" | ip -n h"$1" -b -
}
carrier() { ip -n h"$1" link show "${2:-ib0}" | grep -q LOWER_UP; }
# pings N [FLAGS] ADDRESS
pings() { local n=$1; shift; on "$n" /usr/bin/ping -n -c1 -W1 "$@"; }

# The manager's warnings and errors.
complaints() { grep -hE 'WARN|ERR' sm-*.log sm-*.out | sed 's/.*-> //' | cut -c1-220 | uniq | head -"${1:-20}"; }
# has_members MGID COUNT, as host 0 hears from the SA.
has_members() { local n; n=$(saquery -C h0 MCMR --smkey 1 --mgid "$1" | grep -c PortGid); echo "$n members"; [ "$n" = "$2" ]; }
# The SA's refusals so far, counted by kind.
refusals() { awk '/class=03 method=[89]/ && !/status=0000/ { print $6, $7, $8, $10, $11 }' wire.log | sort | uniq -c; }

# watch NAME N PING_ARGUMENTS...: pings 20 times a second, until `watched NAME` says what was lost.
watch() {
    local name=$1 n=$2
    shift 2
    : > "ping-$name.txt"
    /usr/bin/ip netns exec h"$n" /usr/bin/ping -n -D -i 0.05 "$@" > "ping-$name.txt" 2>&1 9>&- &
    echo $! > "/run/ping-$name.pid"
}
# answers NAME ADDRESS: the replies from that address so far.
answers() { grep -c "from $2:" "ping-$1.txt"; }
has_answers() { [ "$(answers "$1" "$2")" -ge "$3" ]; }
# flows NAME ADDRESS COUNT: waits for so many more.
flows() { within 60 "$1 gets $3 more answers" has_answers "$1" "$2" $(($(answers "$1" "$2") + $3)); }
# watched NAME ADDRESS: only replies from that address count.
watched() {
    kill -INT "$(cat "/run/ping-$1.pid")"
    wait "$(cat "/run/ping-$1.pid")"
    say "$(awk -v name="$1" -v from="from $2:" '
        /transmitted/ { sent = $1 }
        index($0, from) { t = substr($1, 2) + 0; if (got++ && t - last > gap) gap = t - last; last = t }
        END { printf "%s: %d of %d answered, longest silence %d ms", name, got, sent, gap * 1000 }' "ping-$1.txt")"
}

# repeat NAME COMMAND...: runs it again and again, until `repeated NAME` says how that went.
repeat() {
    local name=$1
    shift
    while [ ! -e "/run/repeat-$name.end" ]; do
        clock
        start=$T
        "$@" > /dev/null && result=ok || result=failed
        clock
        echo "$start $result $((T - start))"
        sleep 0.2
    done > "repeat-$name.txt" 2>&1 9>&- &
    echo $! > "/run/repeat-$name.pid"
}
repeated() {
    touch "/run/repeat-$1.end"
    wait "$(cat "/run/repeat-$1.pid")"
    say "$(awk -v name="$1" '
        $2 == "ok" || $2 == "failed" { count[$2]++; if ($3 > most) most = $3 }
        END { printf "%s: %d worked, %d failed, slowest %d ms", name, count["ok"], count["failed"], most }' "repeat-$1.txt")"
}
