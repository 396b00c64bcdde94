//! Makes one test of each command for each combination of the suite's variables.

use crate::{CommandTest, Error, Results, Suite};

const MAX_TESTS: usize = 1_000_000;

/// A command with its variables filled in, and the suite's program and arguments around it.
pub(super) struct Variant {
    pub(super) test: CommandTest,
    pub(super) variables: Vec<(String, String)>,
}

pub(super) fn variants(suite: &Suite) -> Result<Vec<Variant>, Error> {
    let invalid = |text: String| Err(Error::Invalid(format!("suite `{}`: {text}", suite.name)));
    let mut combinations = vec![Vec::new()];
    for (name, values) in &suite.matrix {
        if values.is_empty() {
            return invalid(format!("`{name}` has no value, so nothing would run; give it one"));
        }
        if combinations.len().saturating_mul(values.len()).saturating_mul(suite.tests.len().max(1))
            > MAX_TESTS
        {
            return invalid(format!(
                "its matrix makes more than {MAX_TESTS} tests; split the suite"
            ));
        }
        let with_each_value = |earlier: &Vec<(String, String)>| -> Vec<_> {
            values
                .iter()
                .map(|value| [&earlier[..], &[(name.clone(), value.clone())]].concat())
                .collect()
        };
        combinations = combinations.iter().flat_map(with_each_value).collect();
    }
    if let Some(test) = suite.tests.iter().find(|test| test.command.is_empty()) {
        return invalid(format!("test `{}` has no command; give it a program to run", test.name));
    }
    let of_test = |test| combinations.iter().map(move |variables| variant(suite, test, variables));
    Ok(suite.tests.iter().flat_map(of_test).collect())
}

fn variant(suite: &Suite, test: &CommandTest, variables: &[(String, String)]) -> Variant {
    let in_glob = |glob: &String| fill(glob, variables, globset::escape);
    let words = suite.program.iter().chain(&test.command).chain(&suite.args);
    let settings: Vec<_> =
        variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let test = CommandTest {
        name: if settings.is_empty() {
            test.name.clone()
        } else {
            format!("{}[{}]", test.name, settings.join(","))
        },
        command: words.map(|word| fill(word, variables, str::to_owned)).collect(),
        inputs: test.inputs.iter().map(in_glob).collect(),
        depfiles: test.depfiles.iter().map(in_glob).collect(),
        results: match &test.results {
            Results::Junit(glob) => Results::Junit(in_glob(glob)),
            other => other.clone(),
        },
    };
    Variant { test, variables: variables.to_vec() }
}

/// Replaces each `{NAME}` once. `${NAME}` is left for a shell, which has the variable too.
fn fill(text: &str, variables: &[(String, String)], escape: fn(&str) -> String) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let found =
            after.split_once('}').filter(|_| !before.ends_with('$')).and_then(|(name, after)| {
                Some((escape(&variables.iter().find(|(known, _)| known == name)?.1), after))
            });
        let (value, after) = found.unwrap_or(("{".into(), after));
        filled.push_str(&value);
        rest = after;
    }
    filled + rest
}
