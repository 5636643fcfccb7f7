//! The lexer of arcs, tiers and queries. A name may be quoted, and need not be even if it holds a mark, since the
//! longest known name wins.

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”')];

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn is_done(self) -> bool {
        self.rest.trim().is_empty()
    }

    /// Takes the first of the `marks` that comes next. A line break is a space, unless it is one of them.
    pub fn eat<'m>(&mut self, marks: &[&'m str]) -> Option<&'m str> {
        let starts = [self.rest.trim_start(), self.rest.trim_start_matches([' ', '\t', '\r'])];
        let first_at = |start: &'a str| marks.iter().find_map(|&mark| Some((mark, start.strip_prefix(mark)?)));
        let mark;
        (mark, self.rest) = starts.into_iter().find_map(first_at)?;
        Some(mark)
    }

    /// The longest `known` word, or a quoted one, or else the text up to one of the `ends`.
    pub fn word<'k>(&mut self, known: impl Iterator<Item = &'k String>, ends: &[&str]) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let may_follow = |tail: &'a str| {
            tail.trim().is_empty()
                || ends.iter().any(|end| tail.starts_with(end))
                || Self { rest: tail }.eat(ends).is_some()
        };
        let known =
            known.filter(|word| rest.strip_prefix(word.as_str()).is_some_and(may_follow)).map(String::len).max();
        let quoted = || QUOTES.iter().find_map(|&(open, close)| rest.strip_prefix(open)?.split_once(close));
        let plain = || rest.split_at(ends.iter().filter_map(|end| rest.find(end)).min().unwrap_or(rest.len()));
        let (word, tail) = known.map(|length| rest.split_at(length)).or_else(quoted).unwrap_or_else(plain);
        Some(word.trim()).filter(|word| !word.is_empty()).inspect(|_| self.rest = tail)
    }
}
