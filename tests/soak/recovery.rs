//! What the soak has found, each on its own.

use super::machine::Machine;
use crate::service::harness::{Service, TOKEN};
use crate::support::site::Site;

#[test]
fn a_console_reads_again_once_a_full_disk_is_freed() {
    let (site, machine) = (Site::new(), Machine::build());
    let mut command = site.command(&["serve", "--listen", "127.0.0.1:0", "--roles", "console"]);
    let console = Service::of(command.env("TIDEWAITER_TOKEN", TOKEN).envs(machine.environment()));
    console.send("/api/v1/uploads", "some text").has_status(202);
    machine.fill_disk(0, false);
    console.send("/api/v1/jobs/1/cancel", "").has_status(500);
    machine.free_disk();
    console.get("/api/v1/status").has_status(200);
}
