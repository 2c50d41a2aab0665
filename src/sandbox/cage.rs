//! What an outside program may do. It opens files and starts processes, so it gets more than our own children.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use landlock::{
    ABI, Access, AccessFs, AccessNet, LandlockStatus, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use libc::c_long;
use seccompiler::SeccompRule;
use serde::{Deserialize, Serialize};

use super::confine::{
    ALLOWED_IN_A_DIRECTORY, ALWAYS_ALLOWED, allow_only, bits, harmless_file_controls, one_of, when, when_null,
};

/// Interpreters, shared libraries and their data.
const SYSTEM: &[&str] = &[
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/dev/urandom",
    // Neither GuardDog nor Node.js starts without the public part of OpenSSL's set-up.
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/openssl.cnf",
    "/etc/crypto-policies",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust/extracted",
];

/// None of them changes a file's owner, mode or times, which Landlock does not govern, or leaves the process group.
#[rustfmt::skip]
const ALLOWED: &[c_long] = {
    use libc::*;
    &[
        // Memory.
        SYS_mmap, SYS_mprotect, SYS_mincore, SYS_msync, SYS_membarrier,
        // Open files and pipes.
        SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_copy_file_range, SYS_flock, SYS_fsync,
        SYS_fdatasync, SYS_ftruncate, SYS_fstatfs, SYS_dup, SYS_dup3, SYS_pipe2, SYS_close_range, SYS_recvfrom,
        SYS_recvmsg, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
        // Names.
        SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_umask, SYS_statfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
        SYS_mkdirat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_symlinkat,
        // Waiting.
        SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_nanosleep,
        SYS_timerfd_create, SYS_timerfd_settime, SYS_setitimer, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
        // Processes.
        SYS_execve, SYS_wait4, SYS_waitid, SYS_set_tid_address, SYS_getppid, SYS_getpgid, SYS_getuid, SYS_geteuid,
        SYS_getgid, SYS_getegid, SYS_getgroups, SYS_getrusage, SYS_times,
        // The machine.
        SYS_uname, SYS_sysinfo, SYS_gettimeofday, SYS_clock_getres,
    ]
};

/// The older forms of those, which newer architectures lack.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = {
    use libc::*;
    &[
        SYS_arch_prctl, SYS_fork, SYS_vfork, SYS_getpgrp, SYS_getrlimit, SYS_stat, SYS_lstat, SYS_access, SYS_readlink,
        SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_symlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_select,
        SYS_epoll_wait, SYS_alarm, SYS_pause, SYS_time,
    ]
};
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];

const NEW_NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cage {
    /// It may read and run these, besides the system's programs and libraries.
    pub installation: Vec<String>,
    pub readable: Vec<String>,
    pub writable: Vec<String>,
    /// The one TCP port that it may connect to.
    pub port: Option<u16>,
}

impl Cage {
    /// Closes around the calling thread alone, and around every process that this thread starts.
    pub(super) fn close(&self) -> Result<()> {
        let abi = match self.restrict_files().context("cannot set up Landlock")? {
            LandlockStatus::Available { effective_abi, .. } => effective_abi,
            _ => bail!("an outside tool needs Landlock (Linux 5.13 or later), which is off here"),
        };
        if self.port.is_some() && abi < ABI::V4 {
            bail!("keeping a tool to its server's port needs Linux 6.7 or later");
        }
        allow_only(self.system_calls(abi >= ABI::V6)?).context("this kernel cannot confine a tool with seccomp")
    }

    fn restrict_files(&self) -> Result<LandlockStatus> {
        let (all, read_and_run) = (AccessFs::from_all(ABI::V6), AccessFs::from_read(ABI::V6));
        let mut ruleset = Ruleset::default()
            .handle_access(all)?
            .handle_access(AccessNet::from_all(ABI::V6))?
            .scope(Scope::from_all(ABI::V6))?
            .create()?
            .add_rules(path_beneath_rules(SYSTEM, read_and_run))?
            .add_rules(path_beneath_rules(&self.installation, read_and_run))?
            .add_rules(path_beneath_rules(&self.readable, AccessFs::ReadFile | AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(&self.writable, all))?
            .add_rules(path_beneath_rules(["/dev/null"], all))?;
        if let Some(port) = self.port {
            ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
        Ok(ruleset.restrict_self()?.landlock)
    }

    fn system_calls(&self, are_signals_scoped: bool) -> Result<BTreeMap<c_long, Vec<SeccompRule>>> {
        let is = |argument, value| bits(argument, !0, value);
        // Before Linux 6.2, Landlock lets a file that may only be read be truncated.
        let opening = |flags| -> Result<Vec<_>> {
            let [writing, both] = [libc::O_WRONLY, libc::O_RDWR].map(|mode| when(flags, libc::O_ACCMODE, mode));
            Ok([when(flags, libc::O_TRUNC, 0)?, writing?, both?].concat())
        };
        // Signal 0 only asks whether a process lives, and Go's threads wake each other with SIGURG.
        let signalling = |signal| if are_signals_scoped { Ok(Vec::new()) } else { one_of(signal, &[0, libc::SIGURG]) };
        let harmless_requests = [libc::TCGETS, libc::FIONREAD, libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX];
        let always = [ALWAYS_ALLOWED, ALLOWED_IN_A_DIRECTORY, ALLOWED, OLDER_FORMS].concat();
        let mut rules: BTreeMap<_, _> = always.into_iter().map(|call| (call, Vec::new())).collect();
        rules.extend([
            (libc::SYS_clone, when(0, NEW_NAMESPACES, 0)?),
            (libc::SYS_openat, opening(2)?),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, opening(1)?),
            (libc::SYS_kill, signalling(1)?),
            (libc::SYS_tkill, signalling(1)?),
            (libc::SYS_tgkill, signalling(2)?),
            (libc::SYS_ioctl, one_of(1, &harmless_requests.map(|request| request as i32))?),
            (libc::SYS_fcntl, harmless_file_controls()?),
            (libc::SYS_prctl, one_of(0, &[libc::PR_SET_NAME, libc::PR_GET_NAME])?),
            // Reading a limit, but not setting one.
            (libc::SYS_prlimit64, when_null(2)?),
            // The low bits admit streams and ordered packets. A pair for datagrams could send to any named socket.
            (libc::SYS_socketpair, when(1, 0b11, libc::SOCK_STREAM)?),
            // These flags would connect without Landlock's say.
            (libc::SYS_sendto, when(3, libc::MSG_FASTOPEN, 0)?),
            (libc::SYS_sendmsg, when(2, libc::MSG_FASTOPEN, 0)?),
        ]);
        if self.port.is_some() {
            let plain_tcp = vec![is(0, libc::AF_INET)?, bits(1, 0xf, libc::SOCK_STREAM)?, is(2, 0)?];
            rules.extend([(libc::SYS_socket, vec![SeccompRule::new(plain_tcp)?]), (libc::SYS_connect, Vec::new())]);
        }
        Ok(rules)
    }
}
