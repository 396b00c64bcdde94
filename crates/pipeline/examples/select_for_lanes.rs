//! Says how many tests each GPU must run for a change: `select_for_lanes BUILD BASE ARCH...`.
#![expect(clippy::print_stdout, reason = "an example")]

use rocsift_pipeline::{Error, Request, select};

fn main() -> Result<(), Error> {
    let mut args = std::env::args().skip(1);
    let mut request = Request::default();
    request.build = args.next().map(Into::into);
    request.base = args.next();
    request.arch = args.collect();

    for lane in select(&request, &|_| ())?.lanes {
        println!("{}: {} tests, {} targets", lane.arch, lane.tests, lane.targets.len());
    }
    Ok(())
}
