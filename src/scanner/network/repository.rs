//! A source repository, from the many ways in which packages name one.

use std::fmt;

const SHORTHANDS: [(&str, &str); 3] =
    [("github", "github.com"), ("gitlab", "gitlab.com"), ("bitbucket", "bitbucket.org")];
/// After the owner and name, these start a path inside the repository.
const INSIDE: [&str; 4] = ["-", "tree", "blob", "src"];

/// In lower case, and without login, port or `.git`, so that all names of one repository are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub host: String,
    /// At least two segments, none of which can lead elsewhere in an address.
    pub path: Vec<String>,
}

impl Repository {
    pub fn parse(declared: &str) -> Option<Self> {
        let text = declared.trim().split(['#', '?']).next()?.to_lowercase();
        let text = text.split_once("://").map_or(text.as_str(), |(_, rest)| rest);
        let login = text.split('/').next()?.rfind('@').map_or(0, |at| at + 1);
        let (host, path) = match text[login..].split_once(':').filter(|(host, _)| !host.contains('/')) {
            Some((host, path)) => (host, without_port(path)),
            None => match text[login..].split_once('/')? {
                // npm's `owner/name`.
                (owner, name) if !owner.contains('.') && !name.contains('/') => ("github", &text[login..]),
                host_and_path => host_and_path,
            },
        };
        let host = SHORTHANDS.iter().find(|(short, _)| *short == host).map_or(host, |(_, long)| long);
        let host = host.trim_start_matches("www.");
        let segments = path.split('/').filter(|segment| !segment.is_empty()).enumerate();
        let is_outside =
            |(index, segment): &(usize, &str)| *index < 2 || (host != "github.com" && !INSIDE.contains(segment));
        let path =
            Vec::from_iter(segments.take_while(is_outside).map(|(_, it)| it.trim_end_matches(".git").to_owned()));
        let is_sound = path.len() >= 2 && is_plain(host) && path.iter().all(|segment| is_plain(segment));
        is_sound.then(|| Self { host: host.to_owned(), path })
    }
}

fn without_port(path: &str) -> &str {
    let is_port = |(port, rest): &(&str, &str)| port.parse::<u16>().is_ok() && rest.contains('/');
    path.split_once('/').filter(is_port).map_or(path, |(_, rest)| rest)
}

fn is_plain(word: &str) -> bool {
    word.contains(|it| it != '.') && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.host, self.path.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(declared: &str) -> Option<String> {
        Repository::parse(declared).map(|repository| repository.to_string())
    }

    #[test]
    fn all_names_of_a_repository_are_equal() {
        for declared in [
            "shop/cart",
            "github:Shop/cart#main",
            "git@github.com:shop/cart.git",
            "git+ssh://git@github.com:22/shop/cart.git",
            "git+https://someone:word@www.github.com/shop/cart/",
            " https://github.com/shop/cart/issues?page=2",
            "github.com/shop/cart/tree/main/packages/@shop/cart",
        ] {
            assert_eq!(read(declared).unwrap(), "github.com/shop/cart", "{declared}");
        }
        assert_eq!(read("https://git.test:8443/shop/web/cart/-/tree/main").unwrap(), "git.test/shop/web/cart");
    }

    #[test]
    fn a_name_cannot_lead_elsewhere() {
        for declared in ["", "cart", "https://github.com/shop", "github:../user", "shop/%2e%2e", "gitlab:a/b/../c"] {
            assert_eq!(read(declared), None, "{declared}");
        }
        assert_eq!(read("https://github.com@other.test/shop/cart").unwrap(), "other.test/shop/cart");
    }
}
