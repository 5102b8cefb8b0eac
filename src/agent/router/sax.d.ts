// The library ships no types. These are of the parts that we use.
declare module 'sax' {
  interface Parser {
    onopentag: () => void;
    onclosetag: (name: string) => void;
    ontext: (text: string) => void;
    oncdata: (text: string) => void;
    onerror: () => void;
    resume(): Parser;
    write(text: string): Parser;
  }

  const sax: { parser(isStrict: boolean, options: { lowercase: boolean }): Parser };
  export default sax;
}
