//! What a setting's name says about its value.

use super::super::value::is_shouted;
use super::super::words::{Words, words_of};

/// A name is read only where it holds one of these.
pub static KEYWORDS: Words = Words::new(
    "pass pwd _pw bindpw rootpw psk secret pepper _salt token key auth creds credential pswd kennwort wachtwoord senha \
     contrasena",
);

static PASSWORD_ENDINGS: Words = Words::new(
    "password passwd passphrase passcode pwd pswd psk authtok masterauth passwort kennwort wachtwoord motdepasse senha \
     contrasena",
);
static SHORT_PASSWORD_ENDINGS: Words = Words::new("pass pw");
static SECRET_ENDINGS: Words = Words::new(
    "secret secretkey secretaccesskey pepper appkey encryptionkey encryptkey signingkey masterkey jwtkey authkey \
     sharedkey hmackey aeskey sessionkey noncekey loggedinkey hashsalt authsalt noncesalt loggedinsalt tokensalt",
);
static TOKEN_ENDINGS: Words = Words::new(
    "token apikey apikeys appkeys accesskey privatekey accountkey licensekey licencekey subscriptionkey fernetkey \
     validationkey decryptionkey servicekey adminkey writekey rolekey applicationkey developerkey",
);
static PAIR_ENDINGS: Words = Words::new("auth authident creds credential credentials");
/// These may follow the telling part of a name.
static QUALIFIERS: Words = Words::new("production prod live staging dev value base plain string str hex");
/// After the telling part of a name, these say that the value is about the credential. Other words say whose it is.
static ATTRIBUTES: Words = Words::new(
    "id ids name names file path dir url uri endpoint hash digest sha checksum fingerprint salt iv nonce arn ref version \
     type prefix header regex pattern chars characters alphabet charset address addr mint program account pub public",
);
/// Whose password it is. With one of these the name is not that of a label or of a form's field.
static OWNERS: Words = Words::new(
    "db database sql mysql mariadb pg postgres postgresql mongo mongodb redis rabbitmq mq mqtt broker elastic smtp \
     imap mail email ftp sftp ssh vpn wifi ldap bind admin root sudo become master store keystore key truststore \
     registry nexus docker git svn default require auth service api app client server site",
);
static NOT_THE_CREDENTIAL: Words = Words::new(
    "hashed encrypted existing example sample fake dummy mock invalid wrong bad incorrect expired expected forgot \
     label placeholder hint error err msg message show hide public publishable pub",
);
/// In Kubernetes these say which Secret to use.
static NAMES_OF_SECRETS: Words = Words::new("tlssecret pullsecret certsecret credentialssecret");
/// Tokens and keys that open nothing.
static HARMLESS_TOKENS: Words = Words::new(
    "next page paging pagination continuation sync idempotency csrf xsrf authenticity verification cancel lock change \
     cache site gpg pgp ssh host partition sort primary row routing object build contract websocket pubkey sitekey storage",
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Password,
    /// `pass` and `pw`, which mean many things.
    PerhapsPassword,
    /// Generated or chosen.
    Secret,
    /// Always generated.
    Token,
    /// Any other `key`. Most are those of a map.
    PerhapsToken,
    /// `user:password`, mostly in base64.
    Pair,
}

pub struct Name<'a> {
    pub text: &'a str,
    /// Its letters in lower case, without a qualifier at the end.
    pub flat: String,
    pub role: Role,
}

impl<'a> Name<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        Self::by_its_end(text).or_else(|| Self::with_the_owner_last(text))
    }

    /// `PASSWORD_DB` and `API_KEY_WEATHER`.
    fn with_the_owner_last(text: &'a str) -> Option<Self> {
        let (start, last) = text.rsplit_once('_').filter(|(_, last)| is_shouted(text) || OWNERS.has(last))?;
        let name = Self::by_its_end(start).filter(|_| !ATTRIBUTES.has(last))?;
        let role = match name.role {
            Role::Password if OWNERS.has(last) => Role::Password,
            Role::Password | Role::Secret | Role::Token => Role::Token,
            _ => return None,
        };
        Some(Self { text, role, ..name })
    }

    fn by_its_end(text: &'a str) -> Option<Self> {
        let mut flat: String =
            text.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect();
        if let Some(rest) = QUALIFIERS.iter().find_map(|word| flat.strip_suffix(word)) {
            flat.truncate(rest.len());
        }
        let role = match SHORT_PASSWORD_ENDINGS.iter().find_map(|ending| flat.strip_suffix(ending)) {
            Some(rest) if OWNERS.has_the_end_of(rest) => Role::Password,
            Some(_) if words_of(text).last().is_some_and(|word| SHORT_PASSWORD_ENDINGS.has(word)) => {
                Role::PerhapsPassword
            }
            _ if PASSWORD_ENDINGS.has_the_end_of(&flat) => Role::Password,
            _ if SECRET_ENDINGS.has_the_end_of(&flat) => Role::Secret,
            _ if TOKEN_ENDINGS.has_the_end_of(&flat) || text.ends_with("_KEY") && is_shouted(text) => Role::Token,
            _ if flat.ends_with("key") => Role::PerhapsToken,
            _ if PAIR_ENDINGS.has_the_end_of(&flat) => Role::Pair,
            _ => return None,
        };
        Some(Self { text, flat, role })
    }

    pub fn is_harmless(&self) -> bool {
        // What stands before a dot is the object that has the setting.
        let own = self.text.rsplit('.').next().unwrap_or(self.text);
        NOT_THE_CREDENTIAL.has_a_word_of(own)
            || NAMES_OF_SECRETS.has_the_end_of(&self.flat)
            // To git this is the id of a public key.
            || self.text == "signingkey"
            || matches!(self.role, Role::Token | Role::PerhapsToken)
                && (HARMLESS_TOKENS.has_a_word_of(own) && !self.flat.ends_with("apikey")
                    || ["ClientToken", "ClientRequestToken"].iter().any(|name| name.eq_ignore_ascii_case(own)))
    }

    /// Whether it says so plainly that even a sentence can give the credential away.
    pub fn is_unmistakable(&self) -> bool {
        self.role == Role::Password || self.flat.ends_with("authtoken")
    }

    pub fn has_an_owner(&self) -> bool {
        let owner =
            PASSWORD_ENDINGS.iter().chain(SHORT_PASSWORD_ENDINGS.iter()).find_map(|it| self.flat.strip_suffix(it));
        owner.is_some_and(|owner| OWNERS.has_the_end_of(owner))
    }
}
