# packaging/build defines `release_version`, `release_number`, `release_date` and `laid_out`, the folder with the files.
%global debug_package %{nil}
%global _build_id_links none

Name:           tidewaiter
Version:        %{release_version}
Release:        %{release_number}
Summary:        Inspect packages and container images
License:        MIT OR Apache-2.0
Group:          Applications/System
Packager:       The Tidewaiter developers <maintainers@tidewaiter.invalid>
Requires:       ca-certificates
Requires(post): systemd

%description
Tidewaiter looks for leaked secrets, malware and known vulnerabilities, and
gives each package or image a verdict. It runs as one command, or as a
service with a queue, an API and a console.

%prep

%build

%install
cp -a %{laid_out}/. %{buildroot}

%post
systemd-sysusers tidewaiter.conf
systemd-tmpfiles --create tidewaiter.conf
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart tidewaiter.service || :
fi

%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now tidewaiter.service || :
fi

%files
# The folder is left to tmpfiles.d, so that no upgrade opens it to other users.
%config(noreplace) /etc/tidewaiter/tidewaiter.toml
/usr/bin/tidewaiter
/usr/lib/systemd/system/tidewaiter.service
/usr/lib/sysusers.d/tidewaiter.conf
/usr/lib/tmpfiles.d/tidewaiter.conf
/usr/share/bash-completion/completions/tidewaiter
/usr/share/fish/vendor_completions.d/tidewaiter.fish
/usr/share/zsh/site-functions/_tidewaiter
%doc /usr/share/doc/tidewaiter
%doc /usr/share/man/man1/tidewaiter*

%changelog
* %{release_date} The Tidewaiter developers <maintainers@tidewaiter.invalid> - %{release_version}-%{release_number}
- See CHANGELOG.md.
