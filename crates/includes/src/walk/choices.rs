//! Values that depend on conditions which could not be decided.
//!
//! Each such condition is a coin, and a value is a decision diagram over the coins. So a header
//! that may have been included before, and now certainly is, leaves its macros certain again.

use rustc_hash::FxHashMap;

/// A leaf, or with the top bit set a node. A condition is a value whose leaves are truths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Value(pub u32);

const NODE: u32 = 1 << 31;
/// Steps for one walk. Real units take a few thousand.
const BUDGET: usize = 300_000;
const MAX_DEPTH: usize = 500;

impl Value {
    pub(super) const NEVER: Self = Self(0);
    pub(super) const ALWAYS: Self = Self(1);
    /// Outside the condition of interest.
    const ELSEWHERE: Self = Self(NODE - 1);

    #[inline]
    pub(super) fn is_leaf(self) -> bool {
        self.0 & NODE == 0
    }

    #[inline]
    pub(super) fn truth(holds: bool) -> Self {
        Self(holds.into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    /// Later coins are nearer the top, so that a new one costs one node. Leaves have 0.
    coin: u32,
    sides: [Value; 2],
}

#[derive(Default)]
pub(super) struct Choices {
    nodes: Vec<Node>,
    unique: FxHashMap<Node, Value>,
    computed: FxHashMap<[Value; 3], Value>,
    coins: FxHashMap<(u32, u32), Value>,
    steps: usize,
}

impl Choices {
    /// Starts a walk. Returns whether the values of earlier walks are still good.
    pub(super) fn restart(&mut self) -> bool {
        let good = !self.is_exhausted() && self.computed.len() + self.nodes.len() < 2 * BUDGET;
        if !good {
            *self = Self::default();
        }
        self.steps = 0;
        good
    }

    /// From here on, results mean nothing.
    pub(super) fn is_exhausted(&self) -> bool {
        self.steps > BUDGET
    }

    /// A condition that is independent of those with other labels.
    pub(super) fn coin(&mut self, label: (u32, u32)) -> Value {
        self.steps += 1;
        if let Some(&coin) = self.coins.get(&label) {
            return coin;
        }
        let coin = self.node(self.coins.len() as u32 + 1, [Value::NEVER, Value::ALWAYS]);
        *self.coins.entry(label).or_insert(coin)
    }

    #[inline]
    pub(super) fn and(&mut self, a: Value, b: Value) -> Value {
        self.select(a, b, Value::NEVER)
    }

    #[inline]
    pub(super) fn or(&mut self, a: Value, b: Value) -> Value {
        self.select(a, Value::ALWAYS, b)
    }

    #[inline]
    pub(super) fn without(&mut self, a: Value, b: Value) -> Value {
        self.select(b, Value::NEVER, a)
    }

    #[inline]
    pub(super) fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match condition {
            Value::ALWAYS => then,
            Value::NEVER => otherwise,
            _ => self.apply([condition, then, otherwise], 0),
        }
    }

    /// The condition under which `value` is `leaf`.
    #[inline]
    pub(super) fn equals(&mut self, value: Value, leaf: Value) -> Value {
        if value.is_leaf() {
            Value::truth(value == leaf)
        } else {
            self.apply([Value::ELSEWHERE, value, leaf], 0)
        }
    }

    /// One leaf that `value` has where `care` holds, and the part of `care` in which it has it.
    pub(super) fn pick(&mut self, value: Value, care: Value) -> (Value, Value) {
        let restricted = self.select(care, value, Value::ELSEWHERE);
        let mut leaf = restricted;
        while !leaf.is_leaf() {
            let [tails, heads] = self.at(leaf).sides;
            leaf = if heads == Value::ELSEWHERE { tails } else { heads };
        }
        if leaf == Value::ELSEWHERE {
            (Value::default(), care)
        } else {
            (leaf, self.equals(restricted, leaf))
        }
    }

    /// `select`, or `equals` if the first operand is `ELSEWHERE`.
    fn apply(&mut self, operands: [Value; 3], depth: usize) -> Value {
        match operands {
            [Value::ELSEWHERE, value, leaf] if value.is_leaf() => {
                return Value::truth(value == leaf);
            }
            [Value::ELSEWHERE, ..] => {}
            [Value::ALWAYS, result, _] | [Value::NEVER, _, result] => return result,
            [condition, Value::ALWAYS, Value::NEVER] => return condition,
            [_, then, otherwise] if then == otherwise => return then,
            _ => {}
        }
        if let Some(&known) = self.computed.get(&operands) {
            return known;
        }
        self.steps += if depth < MAX_DEPTH && operands[0].0 > NODE - 2 { 1 } else { BUDGET + 1 };
        if self.is_exhausted() {
            return Value::NEVER;
        }
        let nodes = operands.map(|operand| self.at(operand));
        let coin = nodes[0].coin.max(nodes[1].coin).max(nodes[2].coin);
        let sides = [0, 1].map(|side| {
            let part =
                |i: usize| if nodes[i].coin == coin { nodes[i].sides[side] } else { operands[i] };
            self.apply([0, 1, 2].map(part), depth + 1)
        });
        let result = self.node(coin, sides);
        self.computed.insert(operands, result);
        result
    }

    fn at(&self, value: Value) -> Node {
        if value.is_leaf() {
            Node { coin: 0, sides: [value; 2] }
        } else {
            self.nodes[(value.0 - NODE) as usize]
        }
    }

    fn node(&mut self, coin: u32, sides: [Value; 2]) -> Value {
        if sides[0] == sides[1] {
            return sides[0];
        }
        *self.unique.entry(Node { coin, sides }).or_insert_with_key(|node| {
            self.nodes.push(*node);
            Value(NODE + self.nodes.len() as u32 - 1)
        })
    }
}
