//! The plans of all touched kernels, as a job matrix.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::plan::markdown;
use crate::{Cause, Decision, Error, Lane, Plan, Role, Selection};

/// How many causes, or spared files, a text lists before it counts the rest.
const SHOWN: usize = 5;

/// A plan for each touched kernel. It displays as lines for standard error.
#[derive(Debug)]
#[non_exhaustive]
pub struct Matrix {
    /// Each plan, with what touched its kernel.
    pub plans: Vec<(Plan, Vec<Cause>)>,
    /// The changed files that matter to no kernel's ROCm build.
    pub spared: Vec<(PathBuf, Role)>,
}

impl Selection<'_> {
    /// Plans each touched kernel.
    pub fn matrix(&self, lane: &Lane) -> Result<Matrix, Error> {
        let mut plans = Vec::new();
        for selected in &self.kernels {
            let decision = match selected.skip.clone() {
                Some(skip) => Decision::Skip(skip),
                None => match selected.kernel.decide(lane) {
                    Err(Error::NoVariants(_)) => Decision::Unbuilt,
                    decision => decision?,
                },
            };
            let plan = Plan { kernel: selected.kernel.name().into(), decision };
            plans.push((plan, selected.causes.clone()));
        }
        Ok(Matrix { plans, spared: self.spared.clone() })
    }
}

impl Matrix {
    /// For standard output: `schema`, `include`, `skipped` and `spared`. It has no final newline.
    pub fn json(&self) -> String {
        let (mut include, mut skipped) = (Vec::new(), Vec::new());
        for (plan, causes) in &self.plans {
            let (kernel, causes) =
                (&plan.kernel, Value::from_iter(causes.iter().map(Cause::to_string)));
            if let Decision::Skip(skip) = &plan.decision {
                skipped
                    .push(json!({"causes": causes, "kernel": kernel, "reason": skip.to_string()}));
            } else {
                include.push(json!({"attr": plan.attr(), "causes": causes, "kernel": kernel}));
            }
        }
        let spared = self.spared.iter().map(
            |(path, role)| json!({"path": path.to_string_lossy(), "reason": role.to_string()}),
        );
        let spared = Value::from_iter(spared);
        format!(
            "{:#}",
            json!({"include": include, "schema": 1, "skipped": skipped, "spared": spared})
        )
    }

    /// The lines to append to `GITHUB_OUTPUT`: `enabled`, and `matrix` for `fromJSON`.
    pub fn github_output(&self) -> String {
        let enabled = self.plans.iter().filter(|(plan, _)| plan.enabled());
        let jobs: Vec<_> =
            enabled.map(|(plan, _)| json!({"attr": plan.attr(), "kernel": plan.kernel})).collect();
        format!("enabled={}\nmatrix={}\n", !jobs.is_empty(), json!({"include": jobs}))
    }

    /// The list to append to `GITHUB_STEP_SUMMARY`.
    pub fn summary(&self) -> String {
        self.outline(|indent, text| format!("{indent}- {}\n", markdown(text)))
    }

    fn outline(&self, line: impl Fn(&str, &str) -> String) -> String {
        let group = |heading: &str, mut items: Vec<String>| {
            if let hidden @ 2.. = items.len().saturating_sub(SHOWN) {
                items.splice(SHOWN.., [format!("and {hidden} more")]);
            }
            line("", heading) + &items.iter().map(|item| line("  ", item)).collect::<String>()
        };
        let mut text = String::new();
        for (plan, causes) in &self.plans {
            text += &group(&plan.to_string(), causes.iter().map(Cause::to_string).collect());
        }
        if self.plans.is_empty() {
            text += &line("", "The change touches no kernel on ROCm");
        }
        if !self.spared.is_empty() {
            let files =
                self.spared.iter().map(|(path, role)| format!("{} is {role}", path.display()));
            text += &group("Of no concern to ROCm", files.collect());
        }
        text
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A newline in a path must not start a line of its own, which a CI may take for a command.
        let line =
            |indent: &str, text: &str| format!("{indent}{}\n", text.replace(char::is_control, " "));
        f.write_str(self.outline(line).trim_end())
    }
}
