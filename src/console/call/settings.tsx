import { useEffect, useRef } from "preact/hooks";
import type { Voice, VoiceView } from "../../client/index.ts";
import { Icon } from "../shared/icon.tsx";
import type { DemoCall } from "./use-demo-call.ts";

interface Props extends Pick<DemoCall, "attempt"> {
  voice: Voice;
  media: VoiceView;
}

export function Settings({ voice, media, attempt }: Props) {
  const devices = (kind: MediaDeviceKind) =>
    media.devices.filter((d) => d.kind === kind && d.label);
  return (
    <>
      {media.video && <Preview stream={media.video} />}
      <button type="button" class="button round" popovertarget="settings" aria-label="Devices">
        <Icon name="settings" />
      </button>
      <div id="settings" class="settings card" popover="auto">
        <h2>Devices</h2>
        <Choice
          label="Microphone"
          devices={devices("audioinput")}
          chosen={media.microphone}
          choose={(id) => attempt(voice.startMicrophone(id))}
        />
        <Choice
          label="Speaker"
          devices={devices("audiooutput")}
          choose={(id) => attempt(voice.useSpeaker(id === "default" ? "" : id))}
        />
        <label class="switch">
          <input
            type="checkbox"
            checked={voice.halfDuplex}
            onChange={({ currentTarget }) => (voice.halfDuplex = currentTarget.checked)}
          />
          Mute me while the agent speaks
        </label>
        <div class="sharing">
          {media.video ? (
            <button type="button" class="button" onClick={() => voice.stopVideo()}>
              Stop sharing
            </button>
          ) : (
            (["camera", "screen"] as const).map((source) => (
              <button
                key={source}
                type="button"
                class="button"
                onClick={() => attempt(voice.startVideo(source))}
              >
                <Icon name={source} />
                Share {source}
              </button>
            ))
          )}
        </div>
      </div>
    </>
  );
}

function Choice(props: {
  label: string;
  devices: MediaDeviceInfo[];
  chosen?: string;
  choose: (deviceId: string) => void;
}) {
  const { label, devices, chosen, choose } = props;
  return (
    <label class="choice">
      {label}
      <select
        value={chosen}
        disabled={devices.length === 0}
        onChange={({ currentTarget }) => choose(currentTarget.value)}
      >
        {devices.length === 0 && <option>System default</option>}
        {devices.map((device) => (
          <option key={device.deviceId} value={device.deviceId}>
            {device.label}
          </option>
        ))}
      </select>
    </label>
  );
}

function Preview({ stream }: { stream: MediaStream }) {
  const video = useRef<HTMLVideoElement>(null);
  useEffect(() => {
    video.current!.srcObject = stream;
  }, [stream]);
  return (
    <video ref={video} class="preview" aria-label="What you share" autoplay muted playsInline />
  );
}
