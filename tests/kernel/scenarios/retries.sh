# shellcheck shell=dash
# The kernel's timers fire up to an eighth late, and until then it refuses another try with the same transaction ID.
fabric 2 4 2 4
for n in 5 6 7; do wire mute "h$n"; done
# Counts the tries of the first SMP that each of those hosts ignores.
tried_four_times() {
    awk '/ ignores / { if (!($2 in first)) first[$2] = $4; count[$4]++ }
        END { for (host in first) printf "%d", count[first[host]] }' wire.log | grep -x 444
}
start_sm 0 -t 600
within 60 "all four tries reach the wire" tried_four_times
complaints
