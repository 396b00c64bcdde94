//! Puts the difference of two lists into words.

use rustc_hash::FxHashSet;

const MOST_ITEMS: usize = 4;
const MOST_CHARACTERS: usize = 120;

/// Reads like "`-DV=0` became `-DV=1`". The lists must differ.
pub(super) fn describe<'a>(mut old: &[&'a str], mut new: &[&'a str]) -> String {
    while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new)
        && a == b
    {
        (old, new) = (old_rest, new_rest);
    }
    while let ([old_rest @ .., a], [new_rest @ .., b]) = (old, new)
        && a == b
    {
        (old, new) = (old_rest, new_rest);
    }
    let (mut removed, mut added) = (missing(old, new), missing(new, old));
    if removed.is_empty() && added.is_empty() {
        (removed, added) = (old.to_vec(), new.to_vec());
    }
    match (removed.is_empty(), added.is_empty()) {
        (true, _) => format!("{} was added", quote(&added)),
        (_, true) => format!("{} was removed", quote(&removed)),
        _ if quote(&removed) == quote(&added) => format!("{} has another value", quote(&added)),
        _ => format!("{} became {}", quote(&removed), quote(&added)),
    }
}

fn missing<'a>(items: &[&'a str], from: &[&str]) -> Vec<&'a str> {
    let present: FxHashSet<&str> = from.iter().copied().collect();
    items.iter().copied().filter(|item| !present.contains(item)).collect()
}

fn quote(items: &[&str]) -> String {
    let shown = items[..items.len().min(MOST_ITEMS)].join(" ").replace(char::is_control, " ");
    let mut shown = rocsift_syntax::secret::without_hashes(&shown);
    if let Some((end, _)) = shown.char_indices().nth(MOST_CHARACTERS) {
        shown.replace_range(end.., "...");
    }
    match items.len().saturating_sub(MOST_ITEMS) {
        0 => format!("`{shown}`"),
        more => format!("`{shown}` (and {more} more)"),
    }
}

/// Says so if one of these words names one of the folders that are `gone`, or a file in it.
pub(super) fn needs_folder<'w>(
    mut words: impl Iterator<Item = &'w str>,
    gone: &[String],
) -> Option<String> {
    let names = |word: &str, folder: &str| {
        let mut ends = word.match_indices(folder).map(|(at, _)| &word[at + folder.len()..]);
        ends.any(|rest| rest.is_empty() || rest.starts_with(['/', '"', '\'', ';', ':']))
    };
    gone.first()?;
    let folder = words.find_map(|word| gone.iter().find(|folder| names(word, folder)))?;
    Some(format!("the folder {folder} is no longer made"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_only_what_differs() {
        for (old, new, expected) in [
            ("cc -DV=0 -c a", "cc -DV=1 -c a", "`-DV=0` became `-DV=1`"),
            ("cc a", "cc -g a -s", "`-g -s` was added"),
            ("cc a a", "cc a", "`a` was removed"),
            ("cc -Ia -Ib x", "cc -Ib -Ia x", "`-Ia -Ib` became `-Ib -Ia`"),
            ("x", "x 1 2 3 4 5 6", "`1 2 3 4` (and 2 more) was added"),
        ] {
            let words = |text: &'static str| text.split(' ').collect::<Vec<_>>();
            assert_eq!(super::describe(&words(old), &words(new)), expected);
        }
    }
}
