//! The child that writes an input's files to disk.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::model::{Code, Gap};
use crate::sandbox::{Child, Task};
use crate::scanner::collector::Collector;
use crate::scanner::{Answer, Pass};
use crate::unpack::{Tree, TreePlan, Unpacker, Visitor};

#[derive(Serialize, Deserialize)]
pub struct Extraction {
    pub(super) pass: Pass,
    pub(super) plan: TreePlan,
}

impl Task for Extraction {
    const NAME: &str = "--sandboxed-extraction";
    /// The gaps and the outline, as in any pass.
    type Message = Answer;

    fn perform(self, Child { mut input, file, outbox }: Child<'_, Answer>) {
        let Self { mut pass, plan } = self;
        let collector = Collector::new(pass.matcher(), [], &pass.limits, outbox);
        let extracted = Tree::open(plan).map(Mutex::new).and_then(|tree| {
            pass.unpack(&Unpacker::new(&collector, &pass.role, pass.limits, file, 1).extracting_to(&tree), &mut input);
            tree.into_inner().unwrap().close()
        });
        if let Err(error) = extracted {
            collector.gap(Gap::of_whole_input(Code::ScanIncomplete, format!("cannot be extracted: {error}")));
        }
        collector.finish();
    }
}
