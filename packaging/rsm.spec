# packaging/rpm defines these two, to package a finished build of a checkout.
%{!?rsm_checkout: %global rsm_checkout %{_builddir}/rsm-%%{version}}
%global built %{?rsm_built}%{!?rsm_built:%%{rsm_checkout}/target/release}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w7.zstdio
# The plugins, and the stand-in for libibumad, are for rsm alone.
%global __provides_exclude_from ^%{_prefix}/lib/rsm/
# The examples are for reading.
%global __requires_exclude_from ^%{_datadir}/doc/
# It is opened at run time, so rpmbuild does not see it.
%global umad libibumad.so.3%[ "%{__isa_bits}" == "64" ? "()(64bit)" : "" ]

Name: rsm
Version: 0.2.0
Release: 1%{?dist}
Summary: InfiniBand subnet manager
License: (MIT OR Apache-2.0) AND MIT AND Apache-2.0 AND BSD-3-Clause AND ISC AND Zlib
%if %{undefined rsm_built}
Source0: rsm-%{version}.tar.gz
BuildRequires: cargo >= 1.95, gcc, jq
%endif
Requires: %{umad}
Requires: /usr/bin/awk /usr/bin/kill /usr/bin/logger /usr/bin/pkill /usr/bin/setsid /usr/bin/xargs
Recommends: kmod logrotate rdma-core
Suggests: infiniband-diags

%description
rsm discovers, routes and administers an InfiniBand subnet. It takes OpenSM's
flags and files, and has a fabric simulator. Installing it starts no manager.

%package libs
Summary: InfiniBand subnet manager and MAD engine, as a library
Requires: %{umad}

%description libs
librsm lets a C program embed rsm, or build a manager of its own from its parts.

%package devel
Summary: Headers for librsm and for rsm's plugins
Requires: %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The C headers of librsm and of the plugin ABI, for pkg-config and CMake.

%if %{undefined rsm_built}
%prep
%setup -q

%build
cargo build --release --locked --workspace --target-dir target
%endif

%install
DESTDIR=%{buildroot} "%{rsm_checkout}/packaging/install" --from "%{built}" --libdir %{_libdir} %{_prefix}
cd %{buildroot}
chmod 755 .%{_libdir}/librsm.so.1 .%{_prefix}/lib/rsm/*.so
strip --strip-unneeded .%{_bindir}/rsm .%{_libdir}/librsm.so.1 .%{_prefix}/lib/rsm/*.so
mkdir -p etc/logrotate.d
mv .%{_datadir}/rsm/logrotate etc/logrotate.d/rsm
"%{rsm_checkout}/packaging/licences" >%{_builddir}/crate-licences
for package in rsm rsm-libs; do
    install -D -m 644 -t .%{_datadir}/licenses/$package "%{rsm_checkout}"/LICENSE-* %{_builddir}/crate-licences
done

# A manager changes the whole fabric, so only its operator starts or restarts one.
%post
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop rsm.target rsm.service 'rsm@*.service' || :
    systemctl --no-reload disable rsm.target rsm.service rsm@.service || :
fi

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%license %{_datadir}/licenses/rsm
%doc %{_datadir}/doc/rsm
%config(noreplace) /etc/logrotate.d/rsm
%{_bindir}/rsm
%{_prefix}/lib/rsm
%{_prefix}/lib/systemd/system/rsm*
%{_datadir}/rsm
%{_datadir}/bash-completion/completions/rsm
%{_datadir}/fish/vendor_completions.d/rsm.fish
%{_datadir}/zsh/site-functions/_rsm
%{_mandir}/man1/rsm*

%files libs
%license %{_datadir}/licenses/rsm-libs
%{_libdir}/librsm.so.1

%files devel
%{_includedir}/rsm*.h
%{_libdir}/librsm.so
%{_libdir}/pkgconfig/rsm.pc
%{_libdir}/cmake/rsm
