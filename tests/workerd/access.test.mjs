import { SERVER_ALONE, startWorkerd } from "../support/workerd.mjs";
import { testAccess } from "./access.mjs";

testAccess(({ variables, limits, state }) =>
  startWorkerd({ ...variables, BELLJAR_CONFIG: JSON.stringify({ limits }) }, { state, configs: SERVER_ALONE }),
);
