// Every function that holds a reference opens a frame on the collector's stack. Unoptimized, that costs a
// call to check for overflow and, for most frames, a `memory.fill`, which engines run as another call.
import { BinaryOp, type Compiler, TypeRef } from "assemblyscript";

const STACK_POINTER = "~lib/memory/__stack_pointer";
const STACK_LIMIT = "~lib/memory/__data_end";
const MAX_UNROLLED_BYTES = 128;

/** Makes the compiler open frames without calls. */
export function inlineStackFrames({ module, shadowStack }: Compiler): void {
  const stackPointer = () => module.global_get(STACK_POINTER, TypeRef.I32);

  const callCheck = shadowStack.makeStackCheck.bind(shadowStack);
  shadowStack.makeStackCheck = () =>
    module.if(module.binary(BinaryOp.LtI32, stackPointer(), module.global_get(STACK_LIMIT, TypeRef.I32)), callCheck());

  const fill = shadowStack.makeStackFill.bind(shadowStack);
  shadowStack.makeStackFill = (frameBytes, statements) => {
    if (frameBytes > MAX_UNROLLED_BYTES) return fill(frameBytes, statements);
    for (let offset = 0; offset < frameBytes; offset += 8) {
      statements.push(
        frameBytes - offset >= 8
          ? module.store(8, stackPointer(), module.i64(0), TypeRef.I64, offset)
          : module.store(4, stackPointer(), module.i32(0), TypeRef.I32, offset),
      );
    }
  };
}
