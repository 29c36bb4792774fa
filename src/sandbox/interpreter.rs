//! The engine that needs no compiler: wasmi, on fuel alone.

use super::wasmi_machine::{WasmiMachine, translate};
use super::{Sandbox, Stop};
use crate::error::Failure;
use crate::module::{Admitted, Facts, Pages};
use crate::ports::{Engine, Guest, Instance, Task};
use std::rc::Rc;
use wasmi::Module;

pub struct Interpreter;

impl Engine for Interpreter {
    fn load(&self, module: Admitted) -> Task<'_, Result<Rc<dyn Guest>, Failure>> {
        let loaded = translate(&module.bytes)
            .map(|loaded| Rc::new(Interpreted { module: loaded, facts: module.facts }) as Rc<dyn Guest>)
            .map_err(|error| Failure::invalid_module(format!("the engine refused the module: {error}")));
        Box::pin(std::future::ready(loaded))
    }
}

struct Interpreted {
    module: Module,
    facts: Facts,
}

impl Guest for Interpreted {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn fuel_per_ms(&self) -> f64 {
        crate::limits::INTERPRETER_FUEL_PER_MS
    }

    fn instantiate(self: Rc<Self>, pages: Pages) -> Result<Box<dyn Instance>, Stop> {
        match WasmiMachine::new(&self.module, pages) {
            Ok(machine) => Ok(Box::new(Sandbox::new(machine))),
            Err(error) => Err(Stop::from_instantiation(&error.to_string())),
        }
    }
}
