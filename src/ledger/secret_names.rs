//! A path may itself hold a secret. Its job is stored like that of a pipe, which only its own process can read.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::model::{Order, Target};
use crate::scanner::secrets::matcher;

/// The true targets, by the number in their stand-ins.
#[derive(Default)]
pub(super) struct SecretNames(Mutex<HashMap<u64, Target>>);

/// An upload's name is masked as it comes in, and a registry's names are known to all who can pull from it.
fn masked_name(target: &Target) -> Option<String> {
    let name = matches!(target, Target::Path(_) | Target::Layout { .. } | Target::Stream { .. })
        .then(|| target.to_string())?;
    Some(matcher().mask(&name)).filter(|masked| *masked != name)
}

pub fn is_named_with_a_secret(target: &Target) -> bool {
    masked_name(target).is_some()
}

impl SecretNames {
    pub fn conceal(&self, order: Order) -> Order {
        let Some(name) = masked_name(&order.target) else { return order };
        let process = u64::from_le_bytes(crate::host::random());
        self.0.lock().unwrap().insert(process, order.target);
        Order { target: Target::Stream { path: Some(name.into()), process }, ..order }
    }

    pub fn reveal(&self, order: &mut Order) {
        if let Target::Stream { process, .. } = &order.target
            && let Some(target) = self.0.lock().unwrap().get(process)
        {
            order.target = target.clone();
        }
    }
}
