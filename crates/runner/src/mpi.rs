//! Tells how many ranks a command starts.

use crate::text::file_name;

/// The launchers, by the start of their names: Debian has `mpirun.openmpi`.
const LAUNCHERS: [&str; 7] = ["mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun", "jsrun"];
const COUNTS: [&str; 8] = ["-n", "-np", "--n", "--np", "-c", "--ntasks", "--nrs", "-N"];
const PER_NODE: [&str; 5] = ["--ntasks-per-node", "--npernode", "-npernode", "-ppn", "--ppn"];

/// The ranks of a command that holds an MPI launcher, or 0. `a -n 1 : b -n 3` has four.
pub(crate) fn ranks(command: &[String]) -> usize {
    // A shell's command is one word.
    let words: Vec<_> = command.iter().flat_map(|word| word.split_whitespace()).collect();
    let launcher =
        |word: &&str| LAUNCHERS.contains(&file_name(word).split('.').next().unwrap_or(""));
    let Some(at) = words.iter().position(launcher) else { return 0 };
    let is_slurm = file_name(words[at]) == "srun";
    // Slurm's `-c` counts cores, and its `-N` nodes.
    let options = COUNTS.into_iter().filter(|option| !(is_slurm && ["-c", "-N"].contains(option)));
    let options: Vec<_> = options.collect();
    let of_program = |words: &[&str]| number(words, &options).or_else(|| number(words, &PER_NODE));
    words[at + 1..].split(|&word| word == ":").filter_map(of_program).fold(0, usize::saturating_add)
}

/// The value of the first of these options.
fn number(words: &[&str], options: &[&str]) -> Option<usize> {
    (0..words.len()).find_map(|at| {
        options.iter().find_map(|option| match words[at].strip_prefix(option)? {
            "" => words.get(at + 1)?.parse().ok(),
            attached => attached.trim_start_matches('=').parse().ok(),
        })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranks_are_counted_for_each_launcher() {
        let cases = [
            ("/usr/bin/mpiexec -n 4 ./a -n 9", 4),
            ("env A=1 mpirun.openmpi --oversubscribe -np 2 ./a", 2),
            ("mpirun -np 1 ./a : -np 3 ./b", 4),
            ("srun -N 1 -c 8 --ntasks=3 ./a", 3),
            ("srun -N 1 --ntasks-per-node=4 ./a", 4),
            ("srun -n2 ./a", 2),
            ("./a -n 4", 0),
        ];
        for (command, ranks) in cases {
            assert_eq!(super::ranks(&[command.to_owned()]), ranks, "{command}");
        }
    }
}
