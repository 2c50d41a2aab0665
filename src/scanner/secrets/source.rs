//! What a file's name says about how to read it.

use wildmatch::WildMatch;

use super::words::Words;

static CODE: Words = Words::new(
    "js mjs cjs jsx ts mts cts tsx vue svelte map json jsonc json5 ipynb py pyi pyx pxd pyc rb php pl pm t lua r jl \
     java kt kts scala groovy gradle class clj cs fs vb bas go rs c h cc cpp cxx hh hpp ino m mm swift dart zig ex exs \
     erl hs ml el vim sql tf tfstate hcl bicep nix proto graphql css scss less html htm xml svg flow coffee",
);
static SETTINGS: Words = Words::new(
    "env envrc ini cfg cnf conf config properties yml yaml toml tfvars service repo dockerfile containerfile",
);

/// The text that is searched.
pub struct Source {
    /// In lower case, with a slash in front. Empty if the text is no file.
    path: String,
    name_start: usize,
    pub syntax: Syntax,
    pub byte_order: Option<ByteOrder>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// A value stands in quotes, and a bare word is a variable.
    Code,
    /// A bare word is a value.
    Settings,
    /// It may be either, or prose.
    Unknown,
}

/// That of a file which starts with the mark of UTF-16.
#[derive(Clone, Copy)]
pub enum ByteOrder {
    Little,
    Big,
}

/// Without a slash it is a pattern for a file's name, and with one, for the end of its path.
pub struct Glob {
    pattern: WildMatch,
    has_folder: bool,
    /// What follows the last wildcard. Most files are ruled out by it, which is far quicker.
    ending: String,
}

impl Source {
    /// Text that could have come from anywhere is read in the way that finds most.
    pub const ANYWHERE: Self = Self { path: String::new(), name_start: 0, syntax: Syntax::Settings, byte_order: None };
    /// A header field, or what was decoded from base64.
    pub const NAMELESS: Self = Self { path: String::new(), name_start: 0, syntax: Syntax::Unknown, byte_order: None };

    pub fn file(path: &str, first_bytes: &[u8]) -> Self {
        let byte_order = match first_bytes {
            [0xff, 0xfe, ..] => Some(ByteOrder::Little),
            [0xfe, 0xff, ..] => Some(ByteOrder::Big),
            _ => None,
        };
        let path = ["/", path].concat().to_ascii_lowercase();
        let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
        // The last part that says anything decides, as in `.env.local` and `settings.py.bak`.
        let name = &path[name_start..];
        let endings = name.split_once('.').filter(|(stem, _)| *stem != "dockerfile").map_or(name, |(_, rest)| rest);
        let syntax = endings.rsplit('.').find_map(|part| match part {
            _ if CODE.has(part) => Some(Syntax::Code),
            _ => SETTINGS.has(part).then_some(Syntax::Settings),
        });
        Self { syntax: syntax.unwrap_or(Syntax::Unknown), path, name_start, byte_order }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_anywhere(&self) -> bool {
        self.path.is_empty() && self.syntax == Syntax::Settings
    }

    pub fn is_among(&self, globs: &[Glob]) -> bool {
        let name = &self.path[self.name_start..];
        !name.is_empty() && globs.iter().any(|glob| glob.matches(&self.path, name))
    }
}

impl Glob {
    pub fn new(text: &str) -> Self {
        let (text, has_folder) = (text.to_ascii_lowercase().replace("**/", "*"), text.contains('/'));
        let pattern = match text.trim_start_matches("./").trim_start_matches('/') {
            path if has_folder && !path.starts_with('*') => format!("*/{path}"),
            _ => text,
        };
        let ending = pattern.rsplit(['*', '?']).next().unwrap_or_default().to_owned();
        Self { pattern: WildMatch::new(&pattern), has_folder, ending }
    }

    fn matches(&self, path: &str, name: &str) -> bool {
        path.ends_with(&self.ending) && self.pattern.matches(if self.has_folder { path } else { name })
    }
}
