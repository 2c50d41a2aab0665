//! What a child gives up before it reads a hostile byte. None of it needs privileges.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use landlock::{ABI, Access, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Confinement;

/// Enough to compute, use threads, and read and write what is already open.
pub(super) const ALWAYS_ALLOWED: &[libc::c_long] = &[
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_pread64,
    libc::SYS_pwrite64,
    libc::SYS_lseek,
    libc::SYS_close,
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_set_robust_list,
    libc::SYS_rseq,
    libc::SYS_sched_yield,
    libc::SYS_sched_getaffinity,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_getrandom,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

pub(super) const ALLOWED_IN_A_DIRECTORY: &[libc::c_long] =
    &[libc::SYS_getdents64, libc::SYS_statx, libc::SYS_newfstatat, libc::SYS_fstat];

const ALLOWED_FOR_EXTRACTING: &[libc::c_long] = &[
    libc::SYS_linkat,
    libc::SYS_unlinkat,
    libc::SYS_mkdirat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
];

/// Whoever started the parent may have left descriptors open across `exec`.
#[allow(unsafe_code)]
pub fn close_inherited_descriptors() {
    // SAFETY: this runs first in a new process, so nothing owns a descriptor above the standard three.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) != 0 {
            // Kernels before 5.9.
            for descriptor in 3..1024 {
                libc::close(descriptor);
            }
        }
    }
}

pub fn confine(confinement: &Confinement) -> Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    limit(confinement)?;
    if confinement.opens_files() {
        restrict_files(confinement)?;
    }
    allow_only(system_calls(confinement)?).context("this kernel cannot confine a scanner with seccomp")
}

pub fn limit(confinement: &Confinement) -> Result<()> {
    prctl::set_name(c"tidewaiter")?;
    prctl::set_dumpable(false)?;
    prctl::set_no_new_privs()?;
    // Only a matter of speed, and a service manager may forbid it.
    let _ = rustix::process::nice(confinement.niceness);
    lower_limit(Resource::RLIMIT_CORE, 0)?;
    lower_limit(Resource::RLIMIT_DATA, confinement.memory_bytes)?;
    lower_limit(Resource::RLIMIT_CPU, confinement.cpu_seconds)
}

/// The filter forbids raising it again.
fn lower_limit(resource: Resource, limit: u64) -> Result<()> {
    let (_, hard) = getrlimit(resource)?;
    Ok(setrlimit(resource, limit.min(hard), hard)?)
}

fn restrict_files(confinement: &Confinement) -> Result<()> {
    let reading = AccessFs::ReadFile | AccessFs::ReadDir;
    let making = AccessFs::WriteFile | AccessFs::MakeReg | AccessFs::MakeDir | AccessFs::Refer;
    let writing = reading | making | AccessFs::RemoveFile | AccessFs::RemoveDir;
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V2))?.create()?;
    for (directory, access) in [(&confinement.readable, reading), (&confinement.writable, writing)] {
        if let Some(directory) = directory {
            ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(directory)?, access))?;
        }
    }
    ensure!(
        ruleset.restrict_self()?.ruleset != RulesetStatus::NotEnforced,
        "directories and outside tools need Landlock (Linux 5.13 or later), which is off here. \
         The built-in scanners read an archive without it: `tar -C DIRECTORY -c . | tidewaiter scan -`"
    );
    Ok(())
}

fn system_calls(confinement: &Confinement) -> Result<BTreeMap<libc::c_long, Vec<SeccompRule>>> {
    let always = |calls: &'static [libc::c_long]| calls.iter().map(|call| (*call, Vec::new()));
    let mut rules: BTreeMap<_, _> = always(ALWAYS_ALLOWED).collect();
    // Shared and stack mappings would escape the memory limit.
    let counts_as_memory = bits(3, libc::MAP_SHARED | libc::MAP_GROWSDOWN, 0)?;
    rules.extend([
        // Threads, but no processes.
        (libc::SYS_clone, when(0, libc::CLONE_THREAD, libc::CLONE_THREAD)?),
        (libc::SYS_mmap, vec![SeccompRule::new(vec![bits(2, libc::PROT_EXEC, 0)?, counts_as_memory])?]),
        (libc::SYS_mprotect, when(2, libc::PROT_EXEC, 0)?),
        (libc::SYS_tgkill, when(0, !0, std::process::id().cast_signed())?),
        (libc::SYS_fcntl, when(1, !0, libc::F_GETFD)?),
    ]);
    if confinement.opens_files() {
        rules.extend(always(ALLOWED_IN_A_DIRECTORY));
        let changes = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC;
        rules.insert(libc::SYS_openat, when(2, changes, libc::O_RDONLY)?);
    }
    if confinement.writable.is_some() {
        rules.extend(always(ALLOWED_FOR_EXTRACTING));
        rules.insert(libc::SYS_fcntl, harmless_file_controls()?);
        // Before Linux 6.2, Landlock lets a file that may only be read be truncated.
        rules.insert(libc::SYS_openat, when(2, libc::O_TRUNC, 0)?);
    }
    Ok(rules)
}

/// Not those that give a descriptor an owner or a lease, by which the kernel would signal another process.
pub(super) fn harmless_file_controls() -> Result<Vec<SeccompRule>> {
    use libc::*;
    let descriptors = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETPIPE_SZ, F_SETPIPE_SZ];
    let locks = [F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW];
    one_of(1, &[&descriptors[..], &locks].concat())
}

pub(super) fn one_of(argument: u8, values: &[i32]) -> Result<Vec<SeccompRule>> {
    values.iter().map(|value| Ok(SeccompRule::new(vec![bits(argument, !0, *value)?])?)).collect()
}

pub(super) fn bits(argument: u8, mask: i32, value: i32) -> Result<SeccompCondition> {
    let operation = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
    Ok(SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operation, value.cast_unsigned().into())?)
}

/// Allows a call if these bits of this argument have this value.
pub(super) fn when(argument: u8, mask: i32, value: i32) -> Result<Vec<SeccompRule>> {
    Ok(vec![SeccompRule::new(vec![bits(argument, mask, value)?])?])
}

pub(super) fn when_null(argument: u8) -> Result<Vec<SeccompRule>> {
    Ok(vec![SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0)?])?])
}

pub(super) fn allow_only(rules: BTreeMap<libc::c_long, Vec<SeccompRule>>) -> Result<()> {
    // ENOSYS makes the C library fall back from `clone3`, whose flags no filter can read, to `clone`.
    let refusal = SeccompAction::Errno(libc::ENOSYS.cast_unsigned());
    let filter = SeccompFilter::new(rules, refusal, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
