//! The answers that mean "ask again later", and the many ways to say when.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};

use super::{header_text, host_of};
use crate::model::{Moment, ScanError};

/// Nobody asks for a wait of 30 years, so a number from here up is a Unix time.
const EARLIEST_UNIX_TIME: f64 = 1e9;
/// HTTP's two obsolete forms of a date.
const OLD_DATES: [&str; 2] = ["%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// The error for an answer that means "ask again later", if it is one.
pub fn transient_error(response: &Response) -> Option<ScanError> {
    let (status, retry_after) = (response.status(), pause_asked_by(response));
    let is_transient = match status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => true,
        // GitHub's way to say 429.
        StatusCode::FORBIDDEN => retry_after.is_some(),
        _ => status.is_server_error(),
    };
    let message = format!("{} answered {status}", host_of(response.url()));
    is_transient.then_some(ScanError::Upstream { message, retry_after })
}

/// Even a good answer may say that it was the last one for a while.
pub fn pause_asked_by(response: &Response) -> Option<Duration> {
    pause_in(response.headers(), Moment::now())
}

fn pause_in(headers: &HeaderMap, now: Moment) -> Option<Duration> {
    let header = |name: &str| header_text(headers, name).or(header_text(headers, &format!("x-{name}"))).map(str::trim);
    let reset = header("ratelimit-reset").filter(|_| header("ratelimit-remaining") == Some("0"));
    header("retry-after").into_iter().chain(reset).find_map(|text| wait_until(text, now))
}

fn wait_until(text: &str, now: Moment) -> Option<Duration> {
    let seconds = text.parse().ok().or_else(|| Some(date(text)?.as_second() as f64))?;
    let wait = Duration::try_from_secs_f64(seconds).ok()?;
    let is_relative = seconds < EARLIEST_UNIX_TIME && !text.contains(':');
    Some(if is_relative { wait } else { (Moment(0) + wait).since(now) })
}

fn date(text: &str) -> Option<Timestamp> {
    let old = |format| jiff::tz::Offset::UTC.to_timestamp(jiff::civil::DateTime::strptime(format, text).ok()?).ok();
    let usual = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    usual.or_else(|| text.parse().ok()).or_else(|| OLD_DATES.into_iter().find_map(old))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn milliseconds(headers: &[(&str, &str)]) -> Option<u128> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        pause_in(&headers, Moment(1_800_000_000_000)).map(|wait| wait.as_millis())
    }

    #[test]
    fn retry_after_is_understood_in_all_its_forms() {
        for value in [
            "60",
            "60.0",
            "1800000060",
            "Fri, 15 Jan 2027 08:01:00 GMT",
            "Friday, 15-Jan-27 08:01:00 GMT",
            "Fri Jan 15 08:01:00 2027",
            "2027-01-15T08:01:00Z",
        ] {
            assert_eq!(milliseconds(&[("retry-after", value)]), Some(60_000), "{value}");
        }
        assert_eq!(milliseconds(&[("x-retry-after", "1799999999")]), Some(0));
        assert_eq!(milliseconds(&[("retry-after", "Sun Nov  6 08:49:37 1994")]), Some(0));
        assert_eq!(["soon", "-1", "nan"].map(|value| milliseconds(&[("retry-after", value)])), [None; 3]);
    }

    #[test]
    fn a_reset_counts_once_nothing_remains() {
        let with =
            |remaining| milliseconds(&[("x-ratelimit-remaining", remaining), ("x-ratelimit-reset", "1800000002")]);
        assert_eq!([with("1"), with("0")], [None, Some(2000)]);
    }
}
