//! The fuzz targets. Each takes any bytes, and panics only if the program is at fault.

mod files;
mod pass;
mod text;

pub use files::SEPARATOR;
pub use pass::answers;

use tidewaiter::model::Role;
use tidewaiter::scanner::{INVENTORY, SECRETS};

pub type Target = fn(&[u8]);

/// Some differ only in their seeds, which lead the fuzzer to different readers.
pub const TARGETS: [(&str, Target); 16] = [
    ("names", text::names),
    ("licences", text::licence),
    ("versions", text::versions),
    ("advisories", text::advisory),
    ("simple-page", text::simple_page),
    ("layers", |input| files::archive(input, Role::Layer)),
    ("archives", |input| files::archive(input, Role::Archive)),
    ("saved-images", files::saved_image),
    ("image-configs", |input| pass::scan(input, Role::Config, SECRETS)),
    ("installed", |input| files::scan(input, INVENTORY)),
    ("binary-formats", |input| files::scan(input, INVENTORY)),
    ("lock-files", files::lock_files),
    ("secrets", |input| files::scan(input, SECRETS)),
    ("windows", files::across_windows),
    ("malware", |input| files::scan(input, "malware")),
    ("protocol", pass::protocol),
];
