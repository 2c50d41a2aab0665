//! The ways in which one name is mistaken for another.

const SEPARATORS: [char; 5] = ['-', '_', '.', '/', '@'];
/// Short words are all near each other, so each kind of slip counts only in a word this long.
const SHORTEST_TO_FUMBLE: usize = 4;
const SHORTEST_TO_MISSPELL: usize = 5;
const SHORTEST_FOR_ANY_LETTER: usize = 8;
const KEYBOARD: [&[u8]; 3] = [b"qwertyuiop", b"asdfghjkl", b"zxcvbnm"];
const VOWELS: &[u8] = b"aeiouy";

pub struct Name {
    pub spelled: String,
    words: Vec<String>,
    sorted_words: Vec<String>,
    letters: String,
    /// Equal for names that a glance does not tell apart.
    shape: String,
}

impl Name {
    pub fn new(spelled: &str) -> Self {
        let lowered = spelled.to_ascii_lowercase();
        let words: Vec<_> = lowered.split(SEPARATORS).filter(|word| !word.is_empty()).map(str::to_owned).collect();
        let (letters, mut sorted_words) = (words.concat(), words.clone());
        sorted_words.sort();
        let shape = letters.replace(['1', 'i'], "l").replace('0', "o").replace("rn", "m").replace("vv", "w");
        Self { spelled: spelled.to_owned(), words, sorted_words, letters, shape }
    }

    fn scope(&self) -> Option<&str> {
        Some(self.spelled.split_once('/')?.0)
    }

    /// It only adds a number at the end, or has another one there.
    fn is_successor_of(&self, other: &Self) -> bool {
        let stem = self.letters.trim_end_matches(char::is_numeric);
        stem != self.letters && stem == other.letters.trim_end_matches(char::is_numeric)
    }

    /// How this name departs from the popular one, if someone could have meant that.
    pub fn slip_from(&self, popular: &Self) -> Option<&'static str> {
        let is_near =
            self.letters.len().abs_diff(popular.letters.len()) <= 2 && popular.letters.len() >= SHORTEST_TO_FUMBLE;
        // Only its owner can publish in a scope, and nobody types one by mistake.
        if !is_near || (self.scope().is_some() && [None, self.scope()].contains(&popular.scope())) {
            None
        } else if self.letters == popular.letters {
            Some("with other separators or capitals")
        } else if self.shape == popular.shape {
            Some("with characters that look alike")
        } else if self.sorted_words == popular.sorted_words {
            Some("with its words in another order")
        } else if self.words.len() == popular.words.len() && !self.is_successor_of(popular) {
            let mut differing = self.words.iter().zip(&popular.words).filter(|(typed, meant)| typed != meant);
            let (typed, meant) = differing.next().filter(|_| differing.next().is_none())?;
            slip_in_word(typed.as_bytes(), meant.as_bytes())
        } else {
            None
        }
    }
}

fn slip_in_word(typed: &[u8], meant: &[u8]) -> Option<&'static str> {
    let start = typed.iter().zip(meant).take_while(|(a, b)| a == b).count();
    let end = typed[start..].iter().rev().zip(meant[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let is_repeat = |letter: &u8| start > 0 && meant[start - 1] == *letter;
    let (slip, shortest) = match (&typed[start..typed.len() - end], &meant[start..meant.len() - end]) {
        ([a, b], [c, d]) if (a, b) == (d, c) => ("with two letters swapped", SHORTEST_TO_FUMBLE),
        ([letter], []) if is_repeat(letter) => ("with a letter doubled", SHORTEST_TO_FUMBLE),
        // A first letter is seldom mistyped, but often changed to name a relative.
        _ if start == 0 => return None,
        ([], [_]) => ("with a letter left out", SHORTEST_TO_MISSPELL),
        ([_], []) => ("with a letter added", SHORTEST_TO_MISSPELL),
        ([a], [b]) if are_confusable(*a, *b) => ("with a letter changed", SHORTEST_TO_MISSPELL),
        ([_], [_]) => ("with a letter changed", SHORTEST_FOR_ANY_LETTER),
        _ => return None,
    };
    (meant.len() >= shortest).then_some(slip)
}

/// Both are vowels, or their keys touch.
fn are_confusable(a: u8, b: u8) -> bool {
    let place = |letter| {
        KEYBOARD.iter().enumerate().find_map(|(row, keys)| Some((row, keys.iter().position(|key| *key == letter)?)))
    };
    let do_touch = |((row, key), (other_row, other_key)): ((usize, usize), (usize, usize))| {
        // Each row sits half a key to the right of the one above.
        row.abs_diff(other_row) <= 1 && (2 * key + row).abs_diff(2 * other_key + other_row) <= 2
    };
    (VOWELS.contains(&a) && VOWELS.contains(&b)) || place(a).zip(place(b)).is_some_and(do_touch)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_slip(typed: &str, meant: &str) -> bool {
        Name::new(typed).slip_from(&Name::new(meant)).is_some()
    }

    #[test]
    fn each_kind_of_slip_is_seen() {
        for typed in
            ["basketcart", "Basket_cart", "cart-basket", "basket-carrt", "bakset-cart", "baskt-cart", "basjet-cart"]
        {
            assert!(is_slip(typed, "basket-cart"), "{typed}");
        }
        assert!(is_slip("ti11-rnoney", "till-money") && is_slip("@bakset/cart", "@basket/cart"));
        assert!(is_slip("basket-cart", "@basket/cart"));
    }

    #[test]
    fn relatives_and_short_words_are_not_slips() {
        for typed in ["casket-cart", "basket-card", "basket-cart-js", "@basket/cart", "baslet-car"] {
            assert!(!is_slip(typed, "basket-cart"), "{typed}");
        }
        assert!(!is_slip("@shop/baskets", "@shop/basket") && !is_slip("basket3", "basket2"));
    }
}
