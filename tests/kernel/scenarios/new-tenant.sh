# shellcheck shell=dash
# clock: instructions
# Partitions are added to a running fabric of 512 hosts. The kernel joins the moment that its port has the key, which is
# long before the last port has it.
echo 'Default=0x7fff, ipoib : ALL=full;' > /etc/opensm/partitions.conf
fabric 4 16 32 4
for n in $HOSTS; do ipoib "$n"; done
start_sm 0
for n in $HOSTS; do within 60 "h$n has a carrier" carrier "$n"; done
within 60 "the subnet is up" has_swept 0
for key in 11 12 13; do
    for n in $HOSTS; do tenant "$n" 0x80$key $key; done
    echo "tenant$key=0x$key, ipoib : ALL=full;" >> /etc/opensm/partitions.conf
    signal_sm 0 HUP
    for n in $HOSTS; do within 30 "h$n joins partition 0x$key" carrier "$n" t$key; done
    within 10 "ping in it" pings 1 10.$key.0.3
done
refusals
check "no join is refused" [ -z "$(refusals | grep attr=0038)" ]
complaints 4
