//! What stands where a credential could, and is none.

use super::super::words::{Words, words_of};

/// What people write where a password would go. A value that is made only of these is none. Longer ones come first.
static STAND_INS: Words = Words::new(
    "password passwd passphrase pass pwd pw word secret token key api access auth credentials username user name \
     login your my the some here foo bar baz proxy db hidden masked oauth basic bearer personal abcdef abcd abc xyz xxx x \
     new old other another value string client private",
);
/// One of these among its words shows that a value is made up, or is waiting to be replaced.
static MARKERS: Words = Words::new(
    "your change changeit changethis replace replaceme insert enter todo fixme tbd fake mock invalid wrong incorrect \
     here not foo foobar foobared filtered removed omitted test testing tests testpass testpassword testuser",
);
/// Published as a credential in a standard or a manual that everyone copies from.
static FAMOUS: Words = Words::new(
    "opensesame keyboardcat 2yotnfzfejr1zcsicmwpaa tgzv3jokf0xg5qx2tlkwia mf9b5f41jqm gx1fbat3bv 7fjfp0zbr1ktdrbnfvdmiw",
);
static SCHEMES: Words =
    Words::new("arn urn env file vault ref hash unix data kms ssm enc encrypted secure obf crypt keyring classpath");
static DIGESTS: Words = Words::new("sha1 sha256 sha384 sha512 md5 pbkdf2 scrypt");
static FILE_ENDINGS: Words = Words::new(
    "js ts json yml yaml txt pem key crt p12 jks gpg html php py rb sh so conf cfg xml png svg css md com org net io",
);

/// A variable, a template, a format string, an escape or a call.
pub fn is_reference(text: &str, is_random: bool) -> bool {
    let is_enclosed =
        |ends: &[u8; 2]| text.as_bytes().first() == Some(&ends[0]) && text.as_bytes().ends_with(&ends[1..]);
    let is_percent_escape = |rest: &str| rest.get(..2).is_some_and(|digits| u8::from_str_radix(digits, 16).is_ok());
    let has_a_variable = |rest: &str| rest.bytes().take_while(u8::is_ascii_uppercase).count() >= 3;
    let is_sure = [b"<>", b"{}", b"[]", b"()", b"%%", b"++"].into_iter().any(is_enclosed)
        || ["${", "$(", "{{", "#{", "%(", "%{", "<%", "<?"].iter().any(|sign| text.starts_with(sign))
        || ["...", "…", "***", "(?:", "[a-z", "[A-Z", "[0-9"].iter().any(|sign| text.contains(sign))
        || ["\\x", "\\u", "\\n"].iter().any(|escape| text.contains(escape))
        || text.ends_with(')') && text.split_once('(').is_some_and(|(name, _)| name.len() >= 3 && is_variable(name))
        || text.split('{').skip(1).any(|rest| rest.split_once('}').is_some_and(|(name, _)| is_variable(name)))
        || text.strip_prefix('$').is_some_and(|name| is_shouted(name) && !name.starts_with(char::is_numeric));
    is_sure
        || !is_random
            && (text.starts_with(['$', ':']) && !text.ends_with('!')
                || text.split('$').skip(1).any(has_a_variable)
                || text.strip_prefix('%').is_some_and(|rest| !is_percent_escape(rest))
                || text.contains("%s")
                || is_enclosed(b"__"))
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
}

/// As constants and environment variables are written.
pub fn is_shouted(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// An address, a file, a version, a hash or something encrypted. These can look random too.
pub fn is_other_data(text: &str) -> bool {
    let is_number = |digits: &str, length| digits.len() == length && digits.bytes().all(|it| it.is_ascii_hexdigit());
    let mut numbers = text.trim_start_matches(['^', '~', '>', '<', '=', 'v']).split(['.', '-', ':']);
    let is_version_or_date =
        numbers.by_ref().take(2).filter(|part| part.len() <= 4 && part.parse::<u16>().is_ok()).count() == 2;
    let is_a_drawing = text.starts_with(['M', 'm']) && text.ends_with(['Z', 'z']) && text.contains([' ', ',']);
    let is_a_number_or_an_account =
        text.strip_prefix("0x").is_some_and(|digits| [8, 16, 40].into_iter().any(|length| is_number(digits, length)));
    text.contains("://")
        || is_a_drawing
        // The fingerprint of an OpenPGP key.
        || is_number(text, 40) && is_shouted(text)
        || text.matches('%').count() * 6 > text.len()
        || is_version_or_date
        || ["ENC(", "ENC[", "{cipher}", "{SHA}", "{SSHA}", "{bcrypt}", "./", "../", "~/", "-----"]
            .iter()
            .any(|start| text.starts_with(start))
        || (text.starts_with('$') && text.matches('$').count() >= 3 && text[1..].find('$').is_some_and(|at| at <= 16))
        || text.split_once([':', '-', '$', '_']).is_some_and(|(algorithm, _)| DIGESTS.has(algorithm))
        || text.split_once(':').is_some_and(|(scheme, _)| SCHEMES.has(scheme))
        || text.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.has(ending))
        || text.strip_prefix('#').is_some_and(|colour| is_number(colour, 6) || is_number(colour, 8))
        || is_a_number_or_an_account
}

pub fn is_famous(text: &str) -> bool {
    FAMOUS.has(&text.replace(['-', '_', '.', ' '], ""))
}

pub fn is_stand_in(text: &str) -> bool {
    let flat = text.to_ascii_lowercase().replace(['-', '_', '.', ' '], "");
    let mut rest = flat.as_str();
    while let Some(shorter) = STAND_INS.iter().find_map(|word| rest.strip_prefix(word)) {
        rest = shorter;
    }
    let is_a_digit = matches!(rest.as_bytes(), [b'0'..=b'9']);
    is_a_digit || "1234567890".starts_with(rest) || words_of(text).any(|word| MARKERS.has(word))
}
