export default function Shop() {
  return <p>{globalThis.hold('open')}</p>;
}
