#!/bin/sh
# Runs once, inside the new image.
set -e
cd /usr/local/src/guest
kernel=$(ls /lib/modules)
tools="linux-headers-$kernel make"
apt-get install --yes --no-install-recommends $tools
echo 'obj-m := lab_dcb.o' > Kbuild
make -C "/lib/modules/$kernel/build" M="$PWD" modules
install -D -m 644 lab_dcb.ko "/lib/modules/$kernel/extra/lab_dcb.ko"
depmod "$kernel"
apt-get autopurge --yes $tools

install first-boot.sh /usr/local/sbin/lab-boot
cat > /etc/systemd/system/lab-boot.service <<END
[Unit]
After=systemd-udev-trigger.service
Wants=network.target
Before=network.target ssh.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/lab-boot
[Install]
WantedBy=multi-user.target
END
systemctl enable lab-boot
systemctl disable lldpd  # only the switch runs it
systemctl unmask systemd-modules-load.service
systemctl mask getty@tty1.service serial-getty@ttyS0.service e2scrub_reap.service ldconfig.service

# Ports are named by their PCI slot.
name() { printf '[Match]\nPath=pci-0000:00:%02x.0\n[Link]\nName=%s\n' "$1" "$2" > "/etc/systemd/network/10-$2.link"; }
name 3 mgmt0; name 4 rail0; name 5 rail1; name 6 spare0
for port in $(seq 21); do name $((port + 7)) "swp$port"; done
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' > /etc/ssh/sshd_config.d/host-key.conf
echo '/dev/vda / ext4 defaults 0 0' > /etc/fstab

# A small initramfs, since emulation is slow to unpack one.
printf 'MODULES=list\nCOMPRESS=gzip\n' > /etc/initramfs-tools/conf.d/lab
printf 'virtio_pci\nvirtio_blk\ncrc32c_generic\next4\n' >> /etc/initramfs-tools/modules
rm -f /usr/sbin/update-initramfs && dpkg-divert --local --rename --remove /usr/sbin/update-initramfs
update-initramfs -c -k "$kernel"
cd / && rm -r /usr/local/src/guest
