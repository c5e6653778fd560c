import { useEffect, useState } from "preact/hooks";
import { type ErrorBody, errorBody } from "../../protocol/errors.ts";
import { acts, read } from "./api.ts";
import { useStore } from "./store.ts";

const REFRESH_MS = 5000;
/** The Directory's copy of a record follows an act by a moment. */
const AFTER_ACT_MS = 700;

export interface Resource<Data> {
  /** The last good answer. It stays through a failed refresh. */
  data?: Data;
  error?: ErrorBody;
  retry: () => void;
}

interface Options<Data> {
  /** In place of reading `name` as a path. */
  load?: () => Promise<Data>;
  /** It is read again at once when this changes. */
  revision?: number | string;
}

/** Reads something, and keeps it fresh for as long as the tab is seen. */
export function useResource<Data>(name: string, options: Options<Data> = {}): Resource<Data> {
  const { load = () => read<Data>(name), revision } = options;
  const [shown, show] = useState<{ name: string; data?: Data; error?: ErrorBody }>();
  const [retries, setRetries] = useState(0);
  const actCount = useStore(acts);

  useEffect(() => {
    let timer: ReturnType<typeof setTimeout>;
    let stopped = false;
    const refresh = async (nextMs: number) => {
      const news = await load().then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error: errorBody(error) }),
      );
      if (stopped) return;
      show((old) => ({ ...(old?.name === name && old), ...news, name }));
      wait(nextMs);
    };
    const wait = (ms: number) => {
      timer = setTimeout(() => (document.hidden ? wait(AFTER_ACT_MS) : refresh(REFRESH_MS)), ms);
    };
    void refresh(shown?.name === name && !shown.error ? AFTER_ACT_MS : REFRESH_MS);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [name, revision, retries, actCount]);

  return { ...(shown?.name === name && shown), retry: () => setRetries(retries + 1) };
}
