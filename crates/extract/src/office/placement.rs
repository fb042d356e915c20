//! Puts the shapes of a slide in the order in which people read them, which is not that in which they were drawn.

/// Comparing more shapes would take too long, and they are a drawing, which has no order.
const MAX_SHAPES: usize = 500;
const MAX_DEPTH: usize = 16;
/// Boxes are larger than their text, and often overlap a little. This share of each side does not count.
const SLACK: f64 = 0.08;
const ACROSS: usize = 0;
const DOWN: usize = 1;

pub(super) struct Placed<T> {
    pub shape: T,
    /// The left and top edges.
    pub start: [f64; 2],
    pub size: [f64; 2],
    /// The length of its text.
    pub bytes: usize,
}

impl<T> Placed<T> {
    fn span(&self, axis: usize) -> (f64, f64) {
        (self.start[axis] + SLACK * self.size[axis], self.start[axis] + (1.0 - SLACK) * self.size[axis])
    }
}

pub(super) fn in_reading_order<T>(shapes: &[Placed<T>]) -> Vec<&T> {
    let mut ordered = Vec::new();
    read(shapes.iter().collect(), if shapes.len() > MAX_SHAPES { MAX_DEPTH } else { 0 }, &mut ordered);
    ordered
}

fn read<'a, T>(mut shapes: Vec<&'a Placed<T>>, depth: usize, ordered: &mut Vec<&'a T>) {
    let ((rows, row_gap), (columns, column_gap)) = (cut(&shapes, DOWN), cut(&shapes, ACROSS));
    if depth == MAX_DEPTH || rows.len() < 2 && columns.len() < 2 {
        shapes.sort_by(|a, b| {
            a.start[DOWN].total_cmp(&b.start[DOWN]).then(a.start[ACROSS].total_cmp(&b.start[ACROSS]))
        });
        return ordered.extend(shapes.into_iter().map(|placed| &placed.shape));
    }
    let parts = match (rows.len(), columns.len()) {
        (_, 1) => joined_where_columns_run_on(rows),
        (1, _) => columns,
        // A grid. A label is shorter than what it stands for, and nearer to it than to the next label.
        _ => match (start_with_labels(&columns, DOWN), start_with_labels(&rows, ACROSS)) {
            (true, false) => columns,
            (false, true) => rows,
            _ if column_gap > row_gap && rows.len() <= columns.len() => columns,
            _ => rows,
        },
    };
    parts.into_iter().for_each(|part| read(part, depth + 1, ordered));
}

/// The groups that blank strips part along an axis, and the width of the narrowest strip.
fn cut<'a, T>(shapes: &[&'a Placed<T>], axis: usize) -> (Vec<Vec<&'a Placed<T>>>, f64) {
    let mut sorted = shapes.to_vec();
    sorted.sort_by(|a, b| a.span(axis).0.total_cmp(&b.span(axis).0));
    let mut groups: Vec<Vec<&Placed<T>>> = Vec::new();
    let (mut reach, mut narrowest) = (f64::MIN, f64::MAX);
    for shape in sorted {
        let (start, end) = shape.span(axis);
        match groups.last_mut() {
            Some(group) if start <= reach => group.push(shape),
            last => {
                narrowest = if last.is_some() { narrowest.min(start - reach) } else { narrowest };
                groups.push(vec![shape]);
            }
        }
        reach = reach.max(end);
    }
    (groups, narrowest)
}

/// Columns under a wide subtitle fall into rows too, and must be decided on together.
fn joined_where_columns_run_on<T>(rows: Vec<Vec<&Placed<T>>>) -> Vec<Vec<&Placed<T>>> {
    let has_columns = |shapes: &[&Placed<T>]| cut(shapes, ACROSS).0.len() > 1;
    let mut joined: Vec<Vec<&Placed<T>>> = Vec::new();
    for row in rows {
        match joined.last_mut() {
            Some(above) if has_columns(above) && has_columns(&[&above[..], &row].concat()) => {
                above.extend(row)
            }
            _ => joined.push(row),
        }
    }
    joined
}

/// Whether the first shape of each group has less text than the next.
fn start_with_labels<T>(groups: &[Vec<&Placed<T>>], along: usize) -> bool {
    groups.iter().all(|group| {
        let mut group = group.clone();
        group.sort_by(|a, b| a.start[along].total_cmp(&b.start[along]));
        matches!(group[..], [label, text, ..] if label.bytes < text.bytes)
    })
}
