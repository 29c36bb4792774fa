// The compiler reads and writes each field through a function, and leaves inlining those to `-O`, which takes
// seconds. Plain loads and stores make the allocator, and so most programs, several times faster.
import {
  CommonFlags,
  type Function as CompiledFunction,
  type Compiler,
  ElementKind,
  getSideEffects,
  type Property,
  type PropertyPrototype,
  SideEffects,
  Type,
} from "assemblyscript";

/** The load or store that does the same as calling `accessor`, if there is one. */
export function inlineFieldAccess(
  compiler: Compiler,
  accessor: CompiledFunction,
  operands: number[],
): number | undefined {
  const field = plainFieldOf(accessor);
  const [object, value] = operands;
  if (!field || object === undefined) return undefined;
  const { module } = compiler;
  const { type, memoryOffset } = field;

  if (value === undefined) {
    compiler.currentType = type;
    return module.load(type.byteSize, type.isSignedIntegerValue, object, type.toRef(), memoryOffset);
  }
  // A stored reference needs the write barrier, and a call could collect the object before the store.
  if (type.isManaged) return undefined;
  if (accessor.signature.thisType?.isManaged && getSideEffects(value, module.ref) & SideEffects.Calls) return undefined;
  compiler.currentType = Type.void;
  return module.store(type.byteSize, object, value, type.toRef(), memoryOffset);
}

function plainFieldOf(accessor: CompiledFunction): Property | undefined {
  if (!accessor.isAny(CommonFlags.Get | CommonFlags.Set) || accessor.is(CommonFlags.Overridden)) return undefined;
  const member = accessor.parent.getMember(accessor.declaration.name.text);
  if (member?.kind !== ElementKind.PropertyPrototype) return undefined;
  const property = (member as PropertyPrototype).instance;
  // An interface's field has no offset, and reading `field!: T` checks for null.
  if (!property?.isField || property.memoryOffset < 0 || property.is(CommonFlags.DefinitelyAssigned)) return undefined;
  return property;
}
