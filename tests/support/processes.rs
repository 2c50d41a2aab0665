//! What `/proc` says of the processes that a test has started.

use std::fs;

use nix::unistd::Pid;

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|number| Pid::from_raw(number.parse().unwrap())).collect()
}

pub fn children_named(name: &str, parent: Pid) -> Vec<Pid> {
    children_of(parent).into_iter().filter(|child| is_alive(*child) && is_named(name, *child)).collect()
}

/// They take this name as they confine themselves.
pub fn sandboxes_of(parent: Pid) -> Vec<Pid> {
    children_named("tidewaiter", parent)
}

fn is_named(name: &str, process: Pid) -> bool {
    fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|it| it.trim() == name)
}

/// Counted from the first that follows the name.
fn stat_field(process: Pid, index: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(index).map(str::to_owned)
}

pub fn state_of(process: Pid) -> Option<char> {
    stat_field(process, 0)?.chars().next()
}

pub fn niceness_of(process: Pid) -> Option<i32> {
    stat_field(process, 16)?.parse().ok()
}

pub fn is_alive(process: Pid) -> bool {
    state_of(process).is_some_and(|state| !"ZX".contains(state))
}
