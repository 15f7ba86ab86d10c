#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the guest: runs the scenario, sends /logs out by the second serial port, and powers off.
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mkdir -p /proc /sys /dev /logs /tmp /run /var/run /var/log /etc/opensm
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
for name in ib_core ib_umad ib_cm iw_cm ib_uverbs configfs rdma_cm rdma_ucm ib_ipoib vhca; do
    [ ! -f /modules/$name.ko ] || insmod /modules/$name.ko
done
echo "Linux $(uname -r) is up after $(cut -d' ' -f1 /proc/uptime) s"

cd /logs || exit
timeout "$LIMIT" sh -c '. /lib.sh; . /scenario.sh; touch /run/finished'
dmesg > dmesg.txt
if [ -e /run/finished ] && [ ! -e /run/failed ] && ! grep -E 'WARNING: CPU|BUG:|Oops' dmesg.txt; then
    result=pass
fi
stty -F /dev/ttyS1 raw 115200
cp -r /logs /tmp/
tar -cz -C /tmp/logs . > /dev/ttyS1
echo "RESULT ${result:-fail}"
reboot -f
