import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Me } from "../api.ts";

export const MeContext = createContext<Me | undefined>(undefined);

/** A button that changes something, and so is off for a key that can only read. */
export function OperateButton(props: {
  look?: string;
  disabled?: boolean;
  onClick: () => unknown;
  children: ComponentChildren;
}) {
  const allowed = useContext(MeContext)?.key.scopes.includes("operate");
  return (
    <button
      type="button"
      class={`button ${props.look ?? ""}`}
      disabled={!allowed || props.disabled}
      title={allowed ? undefined : "This needs a key with the scope operate."}
      onClick={props.onClick}
    >
      {props.children}
    </button>
  );
}
