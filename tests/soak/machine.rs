//! A clock and a disk that the test controls, through a library that is preloaded into the programs. It needs no root.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::site::Ran;

pub struct Machine {
    folder: TempDir,
    /// Every program on the machine has this file mapped, so a change reaches all at once.
    dials: File,
}

#[derive(Clone, Copy)]
enum Dial {
    ClockLead,
    IsDiskShort,
    DoesDiskAdmitIt,
    Room,
    RefusedWrites,
}

impl Machine {
    pub fn build() -> Self {
        let folder = TempDir::new().unwrap();
        let [source, library, dials] = ["machine.c", "machine.so", "dials"].map(|name| folder.path().join(name));
        fs::write(&source, include_str!("machine.c")).unwrap();
        Ran::of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source).arg("-ldl")).exits(0);
        fs::write(&dials, [0; 64]).unwrap();
        // PostgreSQL may run as another user.
        for (path, mode) in [(folder.path(), 0o711), (&library, 0o755), (&dials, 0o666)] {
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
        Self { dials: File::options().read(true).write(true).open(dials).unwrap(), folder }
    }

    /// A program with these variables runs on this machine.
    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        vec![("LD_PRELOAD", self.folder.path().join("machine.so")), ("SOAK_MACHINE", self.folder.path().join("dials"))]
    }

    /// In seconds ahead of the true time.
    pub fn clock(&self) -> i64 {
        self.read(Dial::ClockLead)
    }

    pub fn set_clock(&self, lead: i64) {
        self.set(Dial::ClockLead, lead);
    }

    /// Writes fail after `room` more bytes. A disk that does not admit it, as under a quota, still seems to have room.
    pub fn fill_disk(&self, room: i64, admits_it: bool) {
        self.set(Dial::Room, room);
        self.set(Dial::DoesDiskAdmitIt, admits_it.into());
        self.set(Dial::IsDiskShort, 1);
    }

    pub fn free_disk(&self) {
        self.set(Dial::IsDiskShort, 0);
    }

    pub fn refused_writes(&self) -> i64 {
        self.read(Dial::RefusedWrites)
    }

    fn set(&self, dial: Dial, value: i64) {
        self.dials.write_all_at(&value.to_ne_bytes(), 8 * dial as u64).unwrap();
    }

    fn read(&self, dial: Dial) -> i64 {
        let mut bytes = [0; 8];
        self.dials.read_exact_at(&mut bytes, 8 * dial as u64).unwrap();
        i64::from_ne_bytes(bytes)
    }
}
