//! Numbers, times and codes, as pages spell them.

use std::time::Duration;

use crate::model::{Code, Moment};
use crate::report::{age, meaning, size};

const JUST_NOW: Duration = Duration::from_secs(10);

pub trait Amount {
    fn amount(&self) -> u64;

    /// `12,345`
    fn grouped(&self) -> String {
        indicatif::HumanCount(self.amount()).to_string()
    }

    /// `12,345 findings`
    fn counted(&self, noun: &str) -> String {
        format!("{} {noun}{}", self.grouped(), if self.amount() == 1 { "" } else { "s" })
    }

    fn as_size(&self) -> String {
        size(self.amount())
    }

    fn as_age(&self) -> String {
        age(Duration::from_secs(self.amount()))
    }

    /// For a length in a drawing. Nothing is 0% of nothing.
    fn share_of(&self, whole: &dyn Amount) -> f64 {
        (10_000.0 * self.amount() as f64 / whole.amount().max(1) as f64).round().min(10_000.0) / 100.0
    }
}

macro_rules! amounts {
    ($($number:ty),+) => {$(
        impl Amount for $number {
            fn amount(&self) -> u64 {
                *self as u64
            }
        }
    )+};
}

amounts!(u32, u64, usize, f64);

impl<T: Amount + ?Sized> Amount for &T {
    fn amount(&self) -> u64 {
        T::amount(self)
    }
}

pub trait When {
    /// `5m ago`, or `in 3d`.
    fn relative(&self) -> String;

    fn in_utc(&self, pattern: &str) -> String;

    fn absolute(&self) -> String {
        self.in_utc("%Y-%m-%d %H:%M UTC")
    }
}

impl When for Moment {
    fn relative(&self) -> String {
        let now = Self::now();
        match (now.since(*self), self.since(now)) {
            (_, ahead) if !ahead.is_zero() => format!("in {}", age(ahead)),
            (past, _) if past < JUST_NOW => "just now".to_owned(),
            (past, _) => format!("{} ago", age(past)),
        }
    }

    fn in_utc(&self, pattern: &str) -> String {
        self.timestamp().strftime(pattern).to_string()
    }
}

pub trait Reason {
    fn meaning(&self) -> String;
}

impl Reason for Code {
    fn meaning(&self) -> String {
        capitalised(meaning(*self))
    }
}

pub trait Label: ToString {
    /// `SECRET_EXPOSED` reads `Secret exposed`.
    fn label(&self) -> String {
        capitalised(&self.to_string().to_lowercase().replace('_', " "))
    }
}

impl<T: ToString + ?Sized> Label for T {}

pub fn capitalised(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}
