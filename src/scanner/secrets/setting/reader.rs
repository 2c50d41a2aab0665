//! Reads the value that follows a name, in the ways that languages and configuration formats have in common.
//!
//! It parses no format as a whole, so it also reads fragments, templates, and one format quoted inside another.

use std::ops::Range;

use super::super::token::rest_of_escape;
use super::super::words::Words;

const LONGEST_NAME: usize = 64;
const LONGEST_GAP: usize = 96;
const LONGEST_VALUE: usize = 4 << 10;
/// Bare text with more than these is a list of settings. Stopping there keeps the time linear.
const MOST_EQUALS_SIGNS: usize = 5;
const ASSIGNMENTS: [&str; 11] = ["=>", ":=", "?=", "||=", "??=", "<-", "===", "==", "=", "||", "??"];
const TYPES: [&str; 7] = ["&'static str", "&str", "&[u8]", "string", "str", "bytes", "[]byte"];
const STRING_PREFIXES: [&str; 7] = ["[]byte(", "b", "r", "u", "n", "l", "@"];
/// A function whose name ends in one of these only gives a string another type.
static WRAPPERS: Words = Words::new(
    "secretstr secretbytes secretstring securestring some string::from secret::new secretstring::from secret.from \
     pulumi.secret aws.string stringptr ptr.to qstring qstringliteral buffer.from utf8.getbytes",
);
const VALUE_WORDS: [&str; 3] = ["value", "parametervalue", "android:value"];
/// What may stand before `name value` on a line.
const DECLARATIONS: [&str; 9] = ["", "#define", "env", "setenv", "set", "setx", "set -x", "set -gx", "set -ux"];
/// A function with one of these in its name takes a setting and its value, or its default.
static SETTERS: Words = Words::new("def set put add get env fetch prop config header option param with");

pub struct Value {
    pub span: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// In quotes or tags.
    Quoted,
    /// `name=value`, as shells and URLs have it.
    Joined,
    /// `name = value` or `name: value`.
    Bare,
    /// `name value` or `--name value`.
    Spaced,
    /// `name value` at the end of a longer line, or `name: value` at the start of one. Either may be prose.
    Loose,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    /// Where the keyword stands, somewhere in the name.
    keyword: usize,
    at: usize,
}

fn is_in_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

impl<'a> Reader<'a> {
    /// Stands at the end of the name that holds the keyword.
    pub fn after_name(bytes: &'a [u8], keyword: usize) -> Self {
        let mut reader = Self { bytes, keyword, at: keyword };
        reader.skip(LONGEST_NAME, is_in_a_name);
        reader
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn name_start(&self) -> usize {
        let before = self.bytes[..self.keyword].iter().rev().take(LONGEST_NAME);
        let start = self.keyword - before.take_while(|byte| is_in_a_name(**byte) || **byte == b'.').count();
        (start + rest_of_escape(self.bytes, start)).min(self.keyword)
    }

    pub fn value(mut self) -> Option<Value> {
        let is_name_quoted = self.quote().is_some();
        let _ = self.eat("[]") || self.eat("]") || is_name_quoted && self.eat(")");
        let has_gap = self.blanks();
        match self.peek()? {
            b'=' | b':' if !has_gap && self.before_name().ends_with(b"${") => self.default_of_variable(),
            b'=' | b':' | b'?' | b'|' | b'<' => self.assigned(has_gap).or_else(|| self.paired()),
            b',' if is_name_quoted => self.second_argument().or_else(|| self.paired()),
            b',' => self.second_of_tuple().or_else(|| self.option_and_value()),
            b'{' if !has_gap => self.initialiser(),
            b'(' if !has_gap => self.argument_of_setter(),
            b'>' => self.element().or_else(|| self.paired()),
            b'\r' | b'\n' => self.paired(),
            _ if has_gap => self.after_gap().or_else(|| self.paired()),
            _ => None,
        }
    }

    /// `= value` and `: value`, perhaps with a type between.
    fn assigned(mut self, has_gap_before: bool) -> Option<Value> {
        let sign = ASSIGNMENTS.into_iter().chain([":"]).find(|sign| self.eat(sign))?;
        let has_gap = self.blanks();
        let form = match sign {
            "=" if !has_gap && !has_gap_before => Some(Form::Joined),
            "=" | ":=" | "?=" => Some(Form::Bare),
            // Not `image:tag`.
            ":" if has_gap => Some(Form::Bare),
            _ => None,
        };
        let value =
            self.quoted().or_else(|| self.wrapped()).or_else(|| self.typed()).or_else(|| self.on_the_next_line());
        // A path is followed by a message or a digest.
        value.or_else(|| self.bare(form?)).filter(|_| sign != ":" || !self.before_name().ends_with(b"/"))
    }

    /// `SecretStr("value")`.
    fn wrapped(mut self) -> Option<Value> {
        self.eat("new ");
        let function = self.skip(LONGEST_NAME, |byte| is_in_a_name(byte) || byte == b'.' || byte == b':');
        self.eat_any(&["("])?;
        let value = self.quoted()?;
        WRAPPERS.has_the_end_of(&String::from_utf8_lossy(&self.bytes[function]).to_ascii_lowercase()).then_some(value)
    }

    fn typed(mut self) -> Option<Value> {
        self.eat_any(&TYPES)?;
        self.blanks();
        self.eat_any(&["="])?;
        self.white_space();
        self.quoted()
    }

    /// A long string that a formatter has moved down, or YAML's block of one line.
    fn on_the_next_line(mut self) -> Option<Value> {
        let is_block = self.eat_any(&[">-", "|-", ">", "|"]).is_some();
        self.eat_any(&["\n", "\r\n", "(\n", "(\r\n"])?;
        self.blanks();
        if is_block {
            self.bare(Form::Bare)
        } else {
            self.quoted().filter(|it| self.bytes.get(it.span.end + 1) != Some(&b':'))
        }
    }

    fn after_gap(mut self) -> Option<Value> {
        if self.eat("or ") {
            return self.quoted();
        }
        self.eat("as ");
        if let Some(value) = self.typed() {
            return Some(value);
        }
        let before = self.before_name();
        if before.ends_with(b"<") {
            self.skip(LONGEST_GAP, |byte| !b"<>\n".contains(&byte));
            return self.element();
        }
        // As on a command line, and as a keyword in Clojure's maps.
        let is_option = self.bytes[before.len()] == b'-' || before.ends_with(b"{:") || before.ends_with(b" :");
        let is_declared = || DECLARATIONS.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(start_of_line(before)));
        // Routers say how a password is stored, with 0 for plain text.
        self.eat("0 ");
        let value = self.quoted().or_else(|| self.bare(Form::Spaced).filter(|_| self.peek() != Some(b'-')))?;
        self.at = value.span.end;
        self.quote();
        match self.ends_the_line() {
            ends if is_option || ends && is_declared() => Some(value),
            // A path is followed by its digest.
            _ if before.ends_with(b"/") => None,
            ends => (ends || value.form == Form::Quoted).then_some(Value { form: Form::Loose, ..value }),
        }
    }

    /// `${NAME:-value}` in a shell, and `${name:value}` in Spring.
    fn default_of_variable(mut self) -> Option<Value> {
        self.eat_any(&[":-", ":=", ":"])?;
        let span = self.skip(LONGEST_GAP * 2, |byte| !b"}\n".contains(&byte));
        (self.eat("}") && self.bytes[span.start] != b'?').then_some(Value { span, form: Form::Quoted })
    }

    /// `define("NAME", "value")`, and a default as in `getenv("NAME", "value")`.
    fn second_argument(mut self) -> Option<Value> {
        self.eat(",");
        self.white_space();
        let value = self.last_argument()?;
        let call = self.before_name().split_last()?.1.trim_ascii_end().strip_suffix(b"(")?;
        let function = call[call.len().saturating_sub(LONGEST_NAME)..].rsplit(|byte| !is_in_a_name(*byte)).next()?;
        SETTERS.has_a_part_of(&String::from_utf8_lossy(function).to_ascii_lowercase()).then_some(value)
    }

    /// Erlang's `{name, "value"}`.
    fn second_of_tuple(mut self) -> Option<Value> {
        self.eat(",");
        self.blanks();
        self.quoted().filter(|_| self.before_name().ends_with(b"{"))
    }

    /// `set(handle, OPTION, "value")`.
    fn option_and_value(mut self) -> Option<Value> {
        let is_a_constant =
            self.bytes[self.keyword].is_ascii_uppercase() && self.bytes[self.at - 1].is_ascii_uppercase();
        self.eat(", ");
        self.last_argument().filter(|_| is_a_constant && self.before_name().ends_with(b", "))
    }

    /// C++'s `name{"value"}`.
    fn initialiser(mut self) -> Option<Value> {
        self.eat("{");
        self.quoted()
    }

    fn argument_of_setter(mut self) -> Option<Value> {
        self.eat("(");
        let value = self.last_argument()?;
        let method = self.bytes[self.name_start()..self.at].rsplit(|byte| *byte == b'.').next()?.to_ascii_lowercase();
        ["set", "with", "password(", "secret(", "clientsecret(", "apikey(", "token("]
            .iter()
            .any(|start| method.starts_with(start.as_bytes()))
            .then_some(value)
    }

    fn last_argument(mut self) -> Option<Value> {
        let value = self.quoted()?;
        self.at = value.span.end;
        self.quote();
        self.white_space();
        self.eat(")").then_some(value)
    }

    /// The name was itself a value, as in `<add key="NAME" value="…"/>` or YAML's `name: NAME` above `value: …`.
    fn paired(mut self) -> Option<Value> {
        let is_in_a_property_list = self.eat("</key>");
        let _ = self.eat("</name>") || self.eat(">");
        self.skip(LONGEST_GAP, |byte| byte.is_ascii_whitespace() || b",:{<\"'".contains(&byte));
        self.eat_any(if is_in_a_property_list { &["string"] } else { &VALUE_WORDS })?;
        self.quote();
        let has_gap = self.blanks();
        self.element().or_else(|| self.assigned(has_gap))
    }

    fn element(mut self) -> Option<Value> {
        self.eat_any(&[">"])?;
        self.white_space();
        let is_raw = self.eat("<![CDATA[");
        let rest = &self.bytes[self.at..self.bytes.len().min(self.at + LONGEST_VALUE + 1)];
        let text = rest[..memchr::memchr2(b'\n', if is_raw { b']' } else { b'<' }, rest)?].trim_ascii_end();
        let span = self.at..self.at + text.len();
        self.at = span.end;
        self.white_space();
        // In `'<b>' + a + '</b>'` the tags enclose the code between two strings.
        self.eat_any(&["</", "]]>"]).filter(|_| !matches!(text, [] | [b'"' | b'\'', ..]))?;
        Some(Value { span, form: Form::Quoted })
    }

    fn quoted(mut self) -> Option<Value> {
        let quote = self.quote().or_else(|| self.eat_any(&STRING_PREFIXES).and_then(|()| self.quote()))?;
        let start = self.at;
        while self.at - start < LONGEST_VALUE {
            self.at += match self.bytes[self.at..] {
                [first, ..] if first == quote[0] && self.bytes[self.at..].starts_with(quote) => break,
                [] | [b'\n' | 0, ..] => return None,
                [b'\\', _, ..] => 2,
                _ => 1,
            };
        }
        let span = start..self.at;
        // In `"password=" + a + "&b"` the quotes enclose the code between two strings.
        let is_code = matches!(
            self.bytes[span.clone()],
            [b'+' | b',' | b')' | b';' | b'.', .., b'+' | b',' | b'(' | b'=' | b':' | b'.']
        );
        self.quote()?;
        (!is_code && !self.peek().is_some_and(|next| next.is_ascii_alphanumeric()))
            .then_some(Value { span, form: Form::Quoted })
    }

    fn bare(mut self, mut form: Form) -> Option<Value> {
        let is_in_a_query = form == Form::Joined && matches!(self.before_name().last(), Some(b'?' | b'&' | b';'));
        let mut equals_signs = 0;
        let mut span = self.skip(LONGEST_VALUE, |byte| {
            equals_signs += usize::from(byte == b'=');
            let ends_it = byte <= b' ' || b"\"'`\\<".contains(&byte) || is_in_a_query && b"&;#)".contains(&byte);
            !ends_it && equals_signs <= MOST_EQUALS_SIGNS
        });
        if matches!(self.bytes[span.clone()], [] | [b'{']) || matches!(self.peek(), Some(0 | b'=')) {
            return None;
        }
        if form == Form::Bare && self.peek() == Some(b' ') && !self.ends_the_line() {
            // A word may be the first of a passphrase.
            if self.bytes[span.clone()].iter().all(u8::is_ascii_alphabetic) {
                span.end = self.skip(LONGEST_GAP, |byte| !b"\r\n#".contains(&byte)).end;
            } else if self.bytes[span.end - 1] != b',' {
                form = Form::Loose;
            }
        }
        // What closes a list or a map around the setting is no part of its value.
        let text = &self.bytes[span.clone()];
        let outside: &[u8] = if memchr::memchr2(b'{', b'[', text).is_some() { b",; " } else { b",; }]" };
        span.end -= text.iter().rev().take_while(|byte| outside.contains(byte)).count();
        Some(Value { span, form })
    }

    fn ends_the_line(mut self) -> bool {
        self.blanks();
        matches!(self.peek(), None | Some(b'\r' | b'\n' | b'#' | b';' | b'/' | b'}' | b'\\'))
    }

    fn before_name(&self) -> &'a [u8] {
        &self.bytes[..self.name_start()]
    }

    /// It is escaped where the text is itself inside a string.
    fn quote(&mut self) -> Option<&'a [u8]> {
        let length = match self.bytes[self.at..] {
            [b'"' | b'\'' | b'`', ..] => 1,
            [b'\\', b'"' | b'\'', ..] => 2,
            _ => return None,
        };
        self.at += length;
        Some(&self.bytes[self.at - length..self.at])
    }

    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_there =
            self.bytes.get(self.at..self.at + text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text.as_bytes()));
        self.at += if is_there { text.len() } else { 0 };
        is_there
    }

    fn eat_any(&mut self, texts: &[&str]) -> Option<()> {
        texts.iter().any(|text| self.eat(text)).then_some(())
    }

    fn skip(&mut self, most: usize, mut is_skipped: impl FnMut(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.bytes[start..].iter().take(most).take_while(|byte| is_skipped(**byte)).count();
        start..self.at
    }

    fn blanks(&mut self) -> bool {
        !self.skip(LONGEST_GAP, |byte| byte == b' ' || byte == b'\t').is_empty()
    }

    fn white_space(&mut self) {
        self.skip(LONGEST_GAP, |byte| byte.is_ascii_whitespace());
    }
}

/// What stands on the last line of `before`, if that is short, without indentation or a byte order mark.
pub fn start_of_line(before: &[u8]) -> &[u8] {
    let near = &before[before.len().saturating_sub(LONGEST_GAP)..];
    let line = &near[memchr::memrchr(b'\n', near).map_or(0, |end| end + 1)..];
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}
